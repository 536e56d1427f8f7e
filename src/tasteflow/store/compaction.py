"""Making the kept artifacts smaller, once a run is over. No answer changes.

What the default queries map stays as it is. Other arrays are packed, and the trial fits, which only chose settings,
are dropped: a run that needs one builds it again.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from tasteflow.store import packing
from tasteflow.store.artifacts import DROPPED, FACTS, Artifact
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.files import at_once, scratch_folder
from tasteflow.store.manifest import Manifest
from tasteflow.store.places import INDEX
from tasteflow.store.versions import Store

LEAST_BYTES = 250_000
"""A smaller file is not worth the trouble."""

_IN_UPLOAD = re.compile(r"(?:([0-9a-f]{32})/)?(.*)")
_MAPPED = {"catalogue": ".*", "reindex": "(?!log/|.*(ratings|times)).*", "split": "served/[^/]*"}
"""By stage, the files that any query may read."""


class _Use(NamedTuple):
    label: str
    mapped: str | None


def is_trial(label: str) -> bool:
    return label.startswith("fit:") and label.endswith(":trial") and label.count(":") > 1


def compact(store: Store, manifests: list[Manifest]) -> int:
    """Returns the bytes freed. No flow may be running."""
    uses, stored = defaultdict[str, list[_Use]](list), defaultdict[str, dict[str, int]](dict)
    for manifest in manifests:
        for name, use in _uses(manifest):
            uses[name].append(use)
    for path, (size, _) in store.place.stamps("artifacts").items():
        name, _, file = path.partition("/")
        stored[name][file] = size
    freed, to_pack, to_drop = 0, list[tuple[Artifact, str]](), list[Artifact]()
    for name in uses.keys() & stored.keys():
        files = {_IN_UPLOAD.findall(path)[0]: size for path, size in stored[name].items() if path != INDEX}
        large = {file for (_, file), size in files.items() if size >= LEAST_BYTES}
        cold = {file for file in large if file.endswith((".npy", ".json")) and file != FACTS}
        cold -= {file for file in cold for use in uses[name] if use.mapped and re.fullmatch(use.mapped, file)}
        uploads = {upload for upload, _ in files}
        if cold or len(uploads) > 1:
            with suppress(DamagedArtifact):  # the next run that needs it builds it again
                artifact = Artifact(store.place, name)
                others = [path for each in uploads if (path := f"artifacts/{name}/{each}") != artifact.folder and each]
                freed += sum(map(store.place.remove, others))
                if all(is_trial(use.label) for use in uses[name]):
                    to_drop += [artifact] * bool(cold)
                else:
                    own = artifact.folder.removeprefix(f"artifacts/{name}").strip("/")
                    to_pack += [(artifact, file) for file in cold if (own, file) in files and file in artifact.files]
    if not to_pack and not to_drop:
        return freed
    with store.locked():
        store.change_history(lambda events: events)  # an older release must refuse the store, and not call it damaged
    with scratch_folder(store.scratch) as scratch:
        return freed + sum(map(_drop, to_drop)) + sum(at_once(lambda each: _pack(*each, scratch), to_pack))


def _uses(manifest: Manifest) -> Iterator[tuple[str, _Use]]:
    answering = [name for name in manifest.champions.values() if name]
    for name in answering:
        answering += manifest.models[name].settings.parts
    mapped = _MAPPED | {f"fit:{name}:served": ".*" for name in answering}
    return ((name, _Use(label, mapped.get(label))) for label, name in manifest.artifacts.items())


def _drop(artifact: Artifact) -> int:
    place, folder = artifact.place, artifact.folder
    place.write(f"{folder}/{DROPPED}", b"Only the facts were kept.\n")
    return sum(at_once(place.remove, [f"{folder}/{file}" for file in artifact.files if file != FACTS]))


def _pack(artifact: Artifact, file: str, scratch: Path) -> int:
    place, name, draft = artifact.place, f"{artifact.folder}/{file}", scratch / uuid4().hex
    try:
        contents = artifact.open(file)
        contents.verify()  # or packing would make damage look sound
    except DamagedArtifact:
        return 0
    dtype = contents.array(file.removesuffix(".npy")).dtype if file.endswith(".npy") else np.dtype("S1")
    packing.pack(place.root / name, draft, dtype, artifact.files[file]["sha256"])
    size = draft.stat().st_size
    place.put(name + packing.PACKED, draft)
    return place.remove(name) - size
