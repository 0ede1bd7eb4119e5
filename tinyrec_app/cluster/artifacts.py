"""Find Java, fetch the pinned jars once for all of a user's clusters, and put both in a folder."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from tinyrec.readers.progress import Progress
from tinyrec.serving.errors import StartError

FILES = Path(__file__).with_name("files")

_JAVA_VERSIONS = range(17, 22)
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_ABOUT_DOWNLOADS = 1000
_ON_DEBIAN = "On Debian or Ubuntu: apt-get install openjdk-17-jdk-headless maven"


def find_jdk() -> Path:
    """The JDK that `JAVA_HOME` names, or else the one on `PATH`."""
    home = os.environ.get("JAVA_HOME")
    javac = shutil.which("javac", path=f"{home}/bin" if home else None)
    if not javac:
        place = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise StartError(f"the cluster needs a JDK, and there is no `javac` {place}. {_ON_DEBIAN}")
    asked = [javac, "-J-XshowSettings:properties", "-version"]
    answer = subprocess.run(asked, capture_output=True, text=True).stderr
    properties = dict(re.findall(r"^ +(\S+) = (.*)$", answer, re.MULTILINE))
    version = properties.get("java.specification.version", "unknown")
    if version not in map(str, _JAVA_VERSIONS):
        raise StartError(
            f"the cluster needs JDK {_JAVA_VERSIONS[0]} to {_JAVA_VERSIONS[-1]}, and the version "
            f"of {javac} is {version}. Set JAVA_HOME to another. {_ON_DEBIAN}"
        )
    return Path(properties["java.home"])


def fetch_jars(name: str, progress: Progress) -> Path:
    """The folder of jars that `files/NAME.pom` resolves to."""
    pom = FILES / f"{name}.pom"
    jars = _in_cache(name, pom.read_bytes())
    if not jars.exists():
        if not shutil.which("mvn"):
            raise StartError(f"the first start needs Maven, and `mvn` is not on PATH. {_ON_DEBIAN}")
        progress.begin(f"Fetching the {name} with Maven, once", _ABOUT_DOWNLOADS)
        with tempfile.TemporaryDirectory(dir=jars.parent) as folder:
            _run_maven(pom, Path(folder), progress)
            with suppress(OSError):  # another cluster fetched them meanwhile
                (Path(folder) / "jars").rename(jars)
    return jars


def furnish(home: Path, jdk: Path, server_jars: Path, shell_jars: Path) -> None:
    """Give a cluster's folder its `hadoop` and `hbase` commands, and all that they run."""
    links = {
        "jdk": jdk,
        "lib": server_jars,
        "shell-lib": shell_jars,
        "hadoop-streaming.jar": next(server_jars.glob("hadoop-streaming-*.jar")),
    }
    for folder in ("bin", "conf", "data", "logs", "run"):
        (home / folder).mkdir(exist_ok=True)
    for name, target in links.items():
        (home / name).unlink(missing_ok=True)
        (home / name).symlink_to(target)
    for name in ("bin/hadoop", "bin/hbase", "conf/java.options", "conf/log4j.properties"):
        shutil.copyfile(FILES / Path(name).name, home / name)
    for command in (home / "bin").iterdir():
        command.chmod(0o755)


def plain_path(folder: Path) -> Path:
    """Hadoop loses files under a path that a URI would spell otherwise, so that one gets a link."""
    if quote(bytes(folder)) == str(folder):
        return folder
    link = _in_cache("home", bytes(folder))
    if quote(bytes(link)) != str(link):
        raise StartError(f"{folder}: Hadoop needs a path with no spaces or signs; change --dir")
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    return link


def _in_cache(name: str, identity: bytes) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tinyrec"
    cache.mkdir(parents=True, exist_ok=True)
    return cache / f"{name}-{hashlib.sha256(identity).hexdigest()[:12]}"


def _run_maven(pom: Path, folder: Path, progress: Progress) -> None:
    shutil.copy(pom, folder / "pom.xml")
    command = ["mvn", "--batch-mode", "--strict-checksums", _COPY]
    command += ["-DincludeScope=runtime", "-DoutputDirectory=jars"]
    errors = []
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as maven:
        assert maven.stdout
        try:
            for line in maven.stdout:
                if "Downloaded from" in line:
                    progress.advance(1)
                elif not line.startswith(("[INFO]", "[WARNING]")):
                    errors.append(line)
        except KeyboardInterrupt:
            maven.kill()
            raise
    if maven.returncode:
        raise StartError(f"Maven could not fetch the jars:\n{''.join(errors[:3]).rstrip()}")
