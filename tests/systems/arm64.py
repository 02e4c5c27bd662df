"""Debian for arm64, with a real kernel under QEMU, and gcwhy cross-compiled for it.

No arm64 program runs on this machine's kernel, so the packages are only extracted. The guest
makes up for the few installation scripts that matter, on its first boot.
"""

import fcntl
import lzma
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from roots import ACCEPT_OLD_INDEX, LIBRARIES, RUNTIMES, TEST_TOOLS, bootstrap
from support.builds import cached_build
from support.gcwhy import BUILD, ROOT
from support.processes import run

ARM64_BUILD = BUILD / "arm64"
GUEST_CACHE = "/root/.cache/gcwhy"
PACKAGES = ("?essential", "busybox-static", "mawk", "cmake", "file", "man-db", "strace",
            "gdbserver", "ruby-dev", "libjemalloc2", *LIBRARIES, *TEST_TOOLS, *RUNTIMES)
MODULES = ("virtio_mmio", "virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p", "overlay")
ALTERNATIVES = {"cc": "gcc", "c++": "g++", "awk": "mawk", "which": "which.debianutils"}

# The first has SVE, BTI and pointer authentication. The second has none, and is emulated faster.
NEW_PROCESSOR, OLD_PROCESSOR = "max,pauth-impdef=on", "neoverse-n1"
KERNEL_OPTIONS = "console=ttyAMA0 quiet panic=-1 mitigations=off init_on_alloc=0 apparmor=0 audit=0"

INIT = """#!/busybox sh
for module in /*.ko; do /busybox insmod $module; done
/busybox mkdir /new /job
/busybox mount -t devtmpfs none /dev
/busybox mount -t ext4 /dev/vda /new
/busybox mount -t 9p -o trans=virtio job /job
/busybox cp /job/script /new/script
/busybox umount /job
exec /busybox switch_root /new /bin/sh /script
"""

SCRIPT = """
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
test -e /usr/bin/mount || ln -s busybox /usr/bin/mount
share() {{ mkdir -p "$2" && mount -t 9p -o trans=virtio,msize=512000,cache=loose "$1" "$2"; }}
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
mkdir -p /dev/pts /dev/shm; mount -t devpts none /dev/pts; mount -t tmpfs none /dev/shm
ln -s /proc/self/fd /dev/fd; ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
busybox ip link set lo up
mkdir -p /job; mount -t 9p -o trans=virtio job /job
{shares}
cd {directory} && {command} < /dev/null > /job/stdout 2> /job/stderr
echo $? > /job/status
sync; mount -o remount,ro /; busybox poweroff -f
"""

# Python saves the compiled modules that it imports here.
FIRST_BOOT = """
cp /usr/share/base-passwd/passwd.master /etc/passwd
cp /usr/share/base-passwd/group.master /etc/group
ldconfig
python3 -m pytest --collect-only /dev/shm; python3 -c 'import sqlite3, statistics, ctypes'
"""


def require_tools(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is missing; `./dev test-systems` installs it")


def register_packages(root):
    """Writes the part of dpkg's database that building and installing a package need."""
    database = root / "var/lib/dpkg"
    (database / "info").mkdir(parents=True, exist_ok=True)
    (database / "info/format").write_text("1\n")
    with open(database / "status", "w") as status:
        for deb in root.glob("var/cache/apt/archives/*.deb"):
            with tempfile.TemporaryDirectory() as place:
                run("dpkg-deb", "--control", deb, place)
                control = Path(place, "control").read_text()
                name = deb.name.split("_")[0] + ":arm64" * ("\nMulti-Arch: same" in control)
                status.write(f"Status: install ok installed\n{control}\n")
                for each in Path(place).glob("s[hy]*"):  # shlibs and symbols
                    shutil.copy(each, database / f"info/{name}.{each.name}")
                is_library = Path(place, "shlibs").exists()
                listing = run("dpkg-deb", "--contents", deb).stdout if is_library else ""
                paths = re.findall(r" \.(/\S*[^/\s])(?: -> .*)?$", listing, re.M)
                (database / f"info/{name}.list").write_text("".join(f"{p}\n" for p in paths))
            deb.unlink()


def make_links_relative(root):
    """Lets the linker and --sysroot follow them from outside."""
    for link in root.glob("usr/lib/**/*.so*"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{root}{target}", link.parent))


def write_initramfs(root, path):
    files = {each.name.split(".")[0].replace("-", "_"): each
             for each in root.glob("usr/lib/modules/**/*.ko*")}
    modules = {}

    def add(name):
        if name in files and name not in modules:  # the others are built in
            content = files[name].read_bytes()
            content = lzma.decompress(content) if files[name].suffix == ".xz" else content
            for needed in re.search(rb"\0depends=([^\0]*)", content)[1].decode().split(","):
                add(needed.replace("-", "_"))
            modules[name] = content

    for name in MODULES:
        add(name)
    with tempfile.TemporaryDirectory() as place:
        for index, content in enumerate(modules.values()):
            Path(place, f"{index:02}.ko").write_bytes(content)
        shutil.copy(root / "usr/bin/busybox", place)
        Path(place, "init").write_text(INIT)
        Path(place, "init").chmod(0o755)
        run("bsdtar", "--format=newc", "-cf", path, *os.listdir(place), cwd=place)


@dataclass(frozen=True)
class Guest:
    release: str
    kernel: str = "linux-image-arm64"

    def __str__(self):
        return self.release + self.kernel.removeprefix("linux-image")

    @property
    def root(self):
        """The guest's files, for --sysroot."""
        return self._place / "root"

    @property
    def programs(self):
        """Has what the guest compiled into GUEST_CACHE/programs."""
        return self._place / "programs"

    def run(self, *command, directory=None, shared=(), timeout=3600, processor=NEW_PROCESSOR):
        """Boots, runs the command as root, and returns a CompletedProcess with its output.

        The source and the build keep their paths in the guest. So do `shared` and the command's
        working `directory`, whose files come back. All other changes are lost.
        """
        paths = [ROOT, BUILD, *shared, *([directory] if directory else [])]
        shares = {Path(path).resolve(): path for path in paths if os.path.exists(path)}
        with self._own_programs() as programs:
            return self._boot(self._place, command, Path(directory or "/tmp").resolve(),
                              {**shares, f"{GUEST_CACHE}/programs": programs}, timeout, processor)

    @contextmanager
    def _own_programs(self):
        """Locks do not work between guests, so each compiles into its own copy of the cache."""
        with tempfile.TemporaryDirectory(dir=self._place) as copy:
            run("cp", "--archive", "--link", f"{self.programs}/.", copy)
            try:
                yield copy
            finally:
                for built in Path(copy).glob("*/built"):
                    with suppress(OSError):  # the cache has it already
                        built.parent.rename(self.programs / built.parent.name)

    @property
    def _place(self):
        if os.geteuid() != 0:
            pytest.skip(f"only root can unpack Debian {self}")
        require_tools("mmdebstrap", "qemu-system-aarch64", "bsdtar", "mke2fs")
        extracted = cached_build({}, [self, PACKAGES], self._extract)
        cached_build({}, [extracted, INIT, MODULES, FIRST_BOOT], lambda _: self._install(extracted))
        return extracted

    def _extract(self, place):
        merge_usr = 'for d in bin sbin lib; do mkdir -p "$1/usr/$d"; ln -s usr/$d "$1/$d"; done'
        bootstrap(self, place, "--mode=root", "--variant=extract", "--architectures=arm64",
                  *(f"--include={name}" for name in (self.kernel, *PACKAGES)), "--skip=cleanup",
                  f"--setup-hook={merge_usr}", ACCEPT_OLD_INDEX)

    def _install(self, place):
        root = place / "root"
        if any(root.glob("var/cache/apt/archives/*.deb")):
            register_packages(root)
        make_links_relative(root)
        for name, target in ALTERNATIVES.items():
            with suppress(FileExistsError):
                (root / "usr/bin" / name).symlink_to(target)
        write_initramfs(root, place / "initramfs")
        (place / "programs").mkdir(exist_ok=True)
        run("mke2fs", "-qF", "-t", "ext4", "-O", "^has_journal", "-d", root, place / "disk", "16G",
            timeout=1200)
        result = self._boot(place, ["sh", "-c", FIRST_BOOT], "/", {}, 1200, keeps_changes=True)
        assert result.returncode == 0, result.stderr

    def _boot(self, place, command, directory, shares, timeout, processor=OLD_PROCESSOR,
              keeps_changes=False):
        """`shares` maps the guest's paths to this machine's."""
        with tempfile.TemporaryDirectory(prefix="gcwhy-guest-") as name:
            job = Path(name)
            tags = {f"share{index}": path for index, path in enumerate(sorted(shares, key=str))}
            (job / "script").write_text(SCRIPT.format(
                shares="\n".join(shlex.join(["share", tag, str(tags[tag])]) for tag in tags),
                directory=shlex.quote(str(directory)), command=shlex.join(map(str, command))))
            [kernel] = place.glob("root/boot/vmlinuz-*")
            snapshot = "off" if keeps_changes else "on"
            options = ["-kernel", kernel, "-initrd", place / "initramfs",
                       "-append", KERNEL_OPTIONS,
                       "-drive", f"file={place}/disk,format=raw,if=none,id=disk,cache=unsafe,"
                       f"snapshot={snapshot}", "-device", "virtio-blk-device,drive=disk"]
            for tag, path in {"job": job, **{tag: shares[tags[tag]] for tag in tags}}.items():
                options += ["-fsdev", f"local,id={tag},path={path},security_model=none,"
                            "multidevs=remap",
                            "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
            console = run("qemu-system-aarch64", "-M", "virt", "-cpu", processor,
                          "-smp", "2", "-m", "4G", "-nic", "none", "-nographic", "-no-reboot",
                          *options, timeout=timeout).stdout
            assert (job / "status").exists(), f"the guest did not finish:\n{console}"
            output = [(job / each).read_text(errors="replace") for each in ("stdout", "stderr")]
            return subprocess.CompletedProcess(command, int((job / "status").read_text()), *output)


DEBIAN_12 = Guest("bookworm")
DEBIAN_13 = Guest("trixie", "linux-image-arm64-16k")  # with pages of 16 KiB


def cross_compile():
    """Brings ARM64_BUILD up to date. It is built for Debian 12, and runs on both guests."""
    require_tools("aarch64-linux-gnu-gcc", "qemu-aarch64")
    root = DEBIAN_12.root
    search_path = f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig:{root}/usr/share/pkgconfig"
    settings = {"SYSTEM_NAME": "Linux", "SYSTEM_PROCESSOR": "aarch64", "SYSROOT": root,
                "C_COMPILER": "aarch64-linux-gnu-gcc", "FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
                "CROSSCOMPILING_EMULATOR": f"qemu-aarch64;-L;{root}",  # for the man page
                "SKIP_INSTALL_ALL_DEPENDENCY": "ON"}  # so that the guest can package it
    ARM64_BUILD.mkdir(parents=True, exist_ok=True)
    with open(ARM64_BUILD / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("cmake", "-S", ROOT, "-B", ARM64_BUILD,
            *(f"-DCMAKE_{name}={value}" for name, value in settings.items()),
            env={"PKG_CONFIG_LIBDIR": search_path, "PKG_CONFIG_SYSROOT_DIR": str(root)})
        run("cmake", "--build", ARM64_BUILD, "--parallel", os.cpu_count(), timeout=3600)
    return ARM64_BUILD
