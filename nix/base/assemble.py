"""Unpacks conda packages into one prefix whose programs run with no host library.

Runs on the bootstrap's Python, which has only the standard library.
"""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

TRIPLE = "x86_64-conda-linux-gnu"
HOST_LOADER = "/lib64/ld-linux-x86-64.so.2"
PROGRAM_FOLDERS = [
    "bin",
    "libexec",
    f"{TRIPLE}/bin",
    "lib/rustlib",
    "lib/node_modules/npm/bin",
    "python-scripts",
]


def unpack(package: Path, into: Path) -> None:
    if package.name.endswith(".tar.bz2"):
        with tarfile.open(package) as archive:
            archive.extractall(into, filter="tar")
        return
    zstd = [*os.environ["zstd"].split(), "-dc"]
    with zipfile.ZipFile(package) as outer:
        for member in outer.namelist():
            if member.endswith(".tar.zst"):
                Path("member.zst").write_bytes(outer.read(member))
                with subprocess.Popen([*zstd, "member.zst"], stdout=subprocess.PIPE) as pipe:
                    with tarfile.open(fileobj=pipe.stdout, mode="r|", bufsize=1 << 16) as archive:
                        archive.extractall(into, filter="tar")
                    pipe.communicate()
                if pipe.returncode:
                    raise RuntimeError(f"cannot decompress {package}")


def replace_placeholders(prefix: Path, info: Path) -> None:
    """Text files only: libraries stay as published, so a bundle can carry them."""
    listing = info / "has_prefix"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        placeholder, mode, name = shlex.split(line)
        if mode == "text":
            file = prefix / name
            file.write_bytes(file.read_bytes().replace(placeholder.encode(), bytes(prefix)))


def install(package: Path, prefix: Path) -> None:
    unpack(package, prefix)
    info = prefix / "info"
    replace_placeholders(prefix, info)
    if (info / "licenses").exists():
        name = json.loads((info / "index.json").read_text())["name"]
        shutil.copytree(info / "licenses", prefix / "licenses" / name)
    shutil.rmtree(info)


def write_entry_points(prefix: Path) -> None:
    for listing in prefix.glob("site-packages/*.dist-info/entry_points.txt"):
        sections = configparser.ConfigParser(delimiters=["="])
        sections.read(listing)
        if not sections.has_section("console_scripts"):
            continue
        for command, target in sections["console_scripts"].items():
            module, function = target.split(":")
            script = prefix / "bin" / command
            script.write_text(
                f"#!{prefix}/bin/python3\nimport sys, {module}\nsys.exit({module}.{function}())\n"
            )
            script.chmod(0o755)


def link_missing(sources: list[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for source in sources:
        if not os.path.lexists(folder / source.name):
            (folder / source.name).symlink_to(source)


def set_up_compiler(prefix: Path, loader: Path) -> None:
    for tool in prefix.glob(f"bin/{TRIPLE}-*"):
        alias = tool.with_name(tool.name.removeprefix(f"{TRIPLE}-"))
        if not os.path.lexists(alias):
            alias.symlink_to(tool.name)
    # The rpath would leak into everything shipped. The loader lets a build run what it links.
    for specs in prefix.glob(f"lib/gcc/{TRIPLE}/*/specs"):
        text = re.sub(r"%\{!static:-rpath [^}]*\}", "", specs.read_text())
        specs.write_text(text.replace(HOST_LOADER, str(loader)))


def give_interpreters(prefix: Path, base: Path, loader: Path) -> None:
    # A copy, because patchelf is one of the programs to patch.
    shutil.copy(base / "bin/patchelf", "patchelf")
    patchelf = [str(loader), "--library-path", str(base / "lib"), "./patchelf"]
    for folder in PROGRAM_FOLDERS:
        for file in sorted((prefix / folder).rglob("*")):
            if file.is_symlink() or not file.is_file():
                continue
            with file.open("rb") as stream:
                head = stream.read(1 << 14)
            if head.startswith(b"\x7fELF") and HOST_LOADER.encode() in head:
                subprocess.run([*patchelf, "--set-interpreter", str(loader), file], check=True)
            elif shebang := re.match(rb"#! ?(?:/usr/bin/env +|/bin/)(bash|python3?|node)\b", head):
                name = shebang[1].decode()
                home = prefix if (prefix / "bin" / name).exists() else base
                file.write_bytes(
                    f"#!{home}/bin/{name}".encode() + file.read_bytes()[shebang.end() :]
                )


def make_runnable(prefix: Path, base: Path) -> None:
    loader = base / "lib/ld-linux-x86-64.so.2"
    glibc = sorted((base / TRIPLE / "sysroot/lib64").glob("*.so.[0-9]"))
    link_missing(sorted(prefix.glob("python-scripts/*")), prefix / "bin")
    link_missing(glibc + sorted(base.glob("lib/*.so*")), prefix / "lib")
    if prefix == base:
        write_entry_points(prefix)
        (site_packages,) = prefix.glob("lib/python3.[0-9][0-9]/site-packages")
        (site_packages / "noarch.pth").write_text(f"{prefix}/site-packages\n")
        set_up_compiler(prefix, loader)
    give_interpreters(prefix, base, loader)


def main() -> None:
    prefix = Path(os.environ["out"])
    for package in os.environ["packages"].split():
        install(Path(package), prefix)
    if os.environ["runnable"]:
        make_runnable(prefix, Path(os.environ["base"] or prefix))


if __name__ == "__main__":
    main()
