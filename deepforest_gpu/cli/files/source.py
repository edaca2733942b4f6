"""What a model keeps of its training file, so that later commands read theirs in the same way."""

from dataclasses import dataclass, field
from typing import Self

from ...core import State, read, read_list, require
from ...inputs.formats import ColumnFormat, formats_from_state, formats_to_state

LISTS = "targets", "recording", "channels", "style"


@dataclass(frozen=True)
class Source:
    targets: list[str] = field(default_factory=list)
    recording: list[str] = field(default_factory=list)  # in long form: the ID and time columns
    channels: list[str] = field(default_factory=list)  # in long form
    style: list[str] = field(default_factory=list)  # its delimiter, decimal mark and order of dates
    formats: dict[str, ColumnFormat] = field(default_factory=dict)  # of columns that had values
    sample_rate: int = 0  # in hertz, if the files were sounds

    def to_state(self) -> State:
        lists = {key: getattr(self, key) for key in LISTS}
        return lists | {"formats": formats_to_state(self.formats), "sample_rate": self.sample_rate}

    @classmethod
    def from_state(cls, state: State | None) -> Self:
        """A model that was fitted in Python has no state, and gets an empty source."""
        if state is None:
            return cls()
        formats = formats_from_state(read(state, "formats", dict))
        lists: State = {key: read_list(state, key, str) for key in LISTS}
        source = cls(**lists, formats=formats, sample_rate=read(state, "sample_rate", int))
        require(0 <= source.sample_rate < 2**31, "sample rates")
        require(len(source.recording) in (0, 2) and len(source.style) in (0, 3), "columns")
        return source
