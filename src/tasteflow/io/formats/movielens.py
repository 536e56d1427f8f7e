"""MovieLens's three layouts, as downloaded: a file of ratings, and one of titles beside it."""

import zipfile
from collections.abc import Collection
from pathlib import Path

TITLE_FILES = {"ratings.csv": "movies.csv", "ratings.dat": "movies.dat", "u.data": "u.item"}

GENRES = (
    "unknown", "Action", "Adventure", "Animation", "Children", "Comedy", "Crime", "Documentary", "Drama", "Fantasy",
    "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western",
)  # fmt: skip

HEADERS = {
    "movies.dat": ["movieId", "title", "genres"],
    "u.item": ["movieId", "title", "release date", "video release date", "url", *GENRES],
}
"""Of the files that have none."""


def ratings_among(names: Collection[str]) -> str | None:
    return next((ratings for ratings, titles in TITLE_FILES.items() if ratings in names and titles in names), None)


def titles_beside(ratings: Path) -> Path | None:
    """The file, or the archive, that holds the titles for these ratings."""
    if ratings.name in TITLE_FILES:
        titles = ratings.with_name(TITLE_FILES[ratings.name])
        return titles if titles.is_file() else None
    if zipfile.is_zipfile(ratings):
        with zipfile.ZipFile(ratings) as archive:
            return ratings if ratings_among({Path(name).name for name in archive.namelist()}) else None
    return None
