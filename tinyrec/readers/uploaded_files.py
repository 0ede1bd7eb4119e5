"""Files that came in a request, and what a page says about them.

The readers get paths that are made here. A person's own name for a file is only ever shown.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from tinyrec.readers.advice import Setting, reworded
from tinyrec.readers.errors import DEFAULT_MAX_BAD, InputError
from tinyrec.readers.files import is_compressed
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.report import Example, Finding
from tinyrec.readers.roles import LABELS

_LONGEST_NAME = 200
_ROLE_OF_REASON = re.compile(rf"(?m)^( +[\d,]+  |\A)({'|'.join(LABELS)}) ")


class UploadedFiles:
    """Making one writes the files into a folder, which is the caller's to remove."""

    def __init__(self, folder: Path, files: Sequence[tuple[str, bytes]], has_form: bool) -> None:
        """A page that `has_form` has a control for every `Setting`."""
        self.settings: set[Setting] = set()
        """Those that the messages so far tell the person to change."""
        self.roles: set[str] = set()
        """Those whose column the messages so far ask for."""
        self._has_form = has_form
        self._names: dict[str, str] = {}
        for number, (name, data) in enumerate(files):
            suffix = PurePath(name).suffix.lower() if is_compressed(name) else ""
            (path := folder / f"{number}.upload{suffix}").write_bytes(data)
            self._names[str(path)] = "".join(filter(str.isprintable, name))[-_LONGEST_NAME:]
        self._path = re.compile(
            rf"({'|'.join(map(re.escape, self._names))})(?::(\d+)\b)?",
        )
        self.files = GivenFiles(
            list(self._names), max_bad=DEFAULT_MAX_BAD, names=list(self._names.values())
        )

    def worded(self, message: str) -> str:
        """With no flag, and with the person's own names for the files."""
        text, settings, roles = reworded(message, self._has_form)
        self.settings |= settings
        self.roles |= roles
        return self.named(_ROLE_OF_REASON.sub(lambda at: f"{at[1]}“{LABELS[at[2]]}” ", text))

    def named(self, text: str) -> str:
        """With the person's own name in place of each path."""
        return self._path.sub(
            lambda found: self._names[found[1]] + (f", line {found[2]}" if found[2] else ""), text
        )

    def worded_findings(self, findings: Mapping[str, Finding]) -> dict[str, Finding]:
        """The commonest first. Reasons that a page words alike become one."""
        worded: dict[str, Finding] = {}
        for reason, finding in sorted(findings.items(), key=lambda entry: -entry[1].count):
            examples = (Example(self.named(e.path), e.line, e.detail) for e in finding.examples)
            worded.setdefault(self.worded(reason), Finding()).add(finding.count, examples)
        return worded


@contextmanager
def uploaded_file(name: str, data: bytes) -> Iterator[UploadedFiles]:
    """For a page on which only the file can be chosen. The block's InputError is worded for it."""
    with tempfile.TemporaryDirectory(prefix="tinyrec-list-") as folder:
        upload = UploadedFiles(Path(folder), [(name, data)], has_form=False)
        try:
            yield upload
        except InputError as error:
            raise InputError(upload.worded(str(error))) from None
