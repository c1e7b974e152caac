"""Writes a .tar.xz whose large files were compressed beforehand.

An .xz file may be a concatenation of streams. Each large file is its own stream, cached by
content hash, and reused by every tarball that contains the same bytes.
"""

import argparse
import hashlib
import lzma
import tarfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MIN_CACHED_FILE_BYTES = 1 << 20


def compress_program(code: bytes, level: int) -> bytes:
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": level}]
    return lzma.compress(code, filters=filters)


def compress(data: bytearray, level: int) -> bytes:
    """With no x86 filter, which would make the launcher's copies differ from each other."""
    return lzma.compress(data, preset=level)


def get_stream_path(contents: bytes, stream_cache: Path) -> Path:
    return stream_cache / f"{hashlib.sha256(contents).hexdigest()}.xz"


def write_cached_streams(directory: Path, stream_cache: Path, level: int) -> None:
    def write(file: Path) -> None:
        contents = file.read_bytes()
        get_stream_path(contents, stream_cache).write_bytes(compress_program(contents, level))

    stream_cache.mkdir()
    files = (path for path in directory.rglob("*") if path.is_file())
    large_files = (file for file in files if file.stat().st_size >= MIN_CACHED_FILE_BYTES)
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, large_files))


def encode_tar_header(path: Path, name: Path) -> bytes:
    entry = tarfile.TarInfo(str(name))
    entry.mode, entry.mtime = path.stat().st_mode & 0o777 | 0o200, 1
    if path.is_dir():
        entry.type = tarfile.DIRTYPE
    else:
        entry.size = path.stat().st_size
    return entry.tobuf(tarfile.GNU_FORMAT)


def generate_streams(directory: Path, top: Path, stream_cache: Path, level: int) -> Iterator[bytes]:
    pending = bytearray()
    for path in [directory, *sorted(directory.rglob("*"))]:
        pending += encode_tar_header(path, top / path.relative_to(directory))
        contents = b"" if path.is_dir() else path.read_bytes()
        cached_stream = get_stream_path(contents, stream_cache)
        if cached_stream.exists():
            yield compress(pending, level)
            yield cached_stream.read_bytes()
            pending.clear()
        else:
            pending += contents
        pending += bytes(-len(contents) % tarfile.BLOCKSIZE)
    yield compress(pending + bytes(2 * tarfile.BLOCKSIZE), level)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["streams", "tarball"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--level", type=int, required=True)
    parser.add_argument("--top", type=Path, help="the directory's name in the tarball")
    parser.add_argument("--streams", dest="stream_cache", type=Path)
    arguments = parser.parse_args()
    if arguments.mode == "streams":
        write_cached_streams(arguments.directory, arguments.out, arguments.level)
    else:
        streams = generate_streams(
            arguments.directory, arguments.top, arguments.stream_cache, arguments.level
        )
        arguments.out.write_bytes(b"".join(streams))


if __name__ == "__main__":
    main()
