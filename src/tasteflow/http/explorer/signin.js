// Trades the token for a session, and goes on to the page that was asked for.

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = document.querySelector("#token").value.trim();
  const response = await fetch("signin", { method: "POST", headers: { Authorization: `Bearer ${token}` } }).catch(() => null);
  if (!response?.ok) document.querySelector(".problem").textContent = "The server did not accept that token.";
  else if (location.pathname.endsWith("/signin")) location.replace("./");
  else location.reload();
});
