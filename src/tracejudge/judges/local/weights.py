"""Fetches a model and converts it once, safely against interruption and other processes."""

import hashlib
import shutil
from pathlib import Path
from typing import Literal

from filelock import FileLock

from tracejudge.judges.protocol import NotReady

POSITIONS_AS_TYPES = "positions-as-types"
"""A converted encoder with this file wants each token's position as its token type."""

_FORMAT = 1  # raise it when a conversion changes, and every model is converted again
_FILES = ["config.json", "tokenizer.json", "model*.safetensors"]


def is_converted(model: str, cache_dir: Path) -> bool:
    return (cache_dir / "models" / _folder_name(model)).exists()


def converted(model: str, cache_dir: Path, kind: Literal["t5", "bert"]) -> Path:
    """The folder that holds the converted model. Once it exists, the network is not touched."""
    target = cache_dir / "models" / _folder_name(model)
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            # Imported only now: CTranslate2's specs import PyTorch wherever it is installed.
            from tracejudge.judges.local.convert import convert_bert, convert_t5

            source = _fetch(model)
            partial = Path(f"{target}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            (convert_t5 if kind == "t5" else convert_bert)(source, partial)
            shutil.copyfile(source / "tokenizer.json", partial / "tokenizer.json")
            partial.rename(target)
    return target


def _folder_name(model: str) -> str:
    folder = Path(model).expanduser()
    # A folder's files can change under the same name.
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    versions = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime) for file in files]
    digest = hashlib.sha256(repr((_FORMAT, versions or model)).encode()).hexdigest()
    return f"{folder.name}-{digest[:12]}"


def _fetch(model: str) -> Path:
    folder = Path(model).expanduser()
    if not folder.is_dir():
        from huggingface_hub import snapshot_download

        try:
            folder = Path(snapshot_download(model, allow_patterns=_FILES))
        except Exception as error:  # the hub's errors have no common base
            raise NotReady(
                f"'{model}' is not a folder, and downloading it from Hugging Face failed: {error}"
            ) from error
    if missing := [pattern for pattern in _FILES if not any(folder.glob(pattern))]:
        raise NotReady(f"'{model}' has no {' and no '.join(missing)}.")
    return folder
