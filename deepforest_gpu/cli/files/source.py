"""What a model keeps of its training file, so that later commands read theirs in the same way."""

from dataclasses import dataclass, field
from typing import Self

from ...core import State, read, read_list, require
from ...inputs.formats import ColumnFormat, formats_from_state, formats_to_state
from .paths import MASK_SUFFIXES

LISTS = "targets", "recording", "channels", "style"


@dataclass(frozen=True)
class MaskCoding:
    """How the training masks showed their classes. Predicted masks show them in the same way."""

    kind: str  # "grey", whose values are the classes; "palette"; or "colour"
    suffix: str
    colours: list[int]  # unless it is grey: each class's, as 0xRRGGBB, or -1 for no class

    def name(self, label: int) -> str:
        return f"#{self.colours[label]:06x}" if self.kind == "colour" else str(label)

    @classmethod
    def from_state(cls, state: State) -> Self:
        coding = cls(state["kind"], state["suffix"], read_list(state, "colours", int))
        require(coding.kind in ("grey", "palette", "colour"), "masks")
        require(coding.suffix in MASK_SUFFIXES and len(coding.colours) <= 256, "masks")
        return coding


@dataclass(frozen=True)
class Source:
    targets: list[str] = field(default_factory=list)
    recording: list[str] = field(
        default_factory=list
    )  # in long form: the ID and time columns, or ""
    channels: list[str] = field(default_factory=list)  # in long form
    style: list[str] = field(default_factory=list)  # its delimiter, decimal mark and order of dates
    formats: dict[str, ColumnFormat] = field(default_factory=dict)  # of columns that had values
    sample_rate: int = 0  # in hertz, if the files were sounds
    masks: MaskCoding | None = None
    unlabelled: str = ""  # the value that marks a pixel or a row as having no label

    def to_state(self) -> State:
        lists = {key: getattr(self, key) for key in LISTS}
        return lists | {
            "formats": formats_to_state(self.formats),
            "sample_rate": self.sample_rate,
            "masks": self.masks and dict(vars(self.masks)),
            "unlabelled": self.unlabelled,
        }

    @classmethod
    def from_state(cls, state: State | None) -> Self:
        """A model that was fitted in Python has no state, and gets an empty source."""
        if state is None:
            return cls()
        formats = formats_from_state(read(state, "formats", dict))
        given: State = {key: read_list(state, key, str) for key in LISTS}
        given["sample_rate"] = read(state, "sample_rate", int)
        given["masks"] = state["masks"] and MaskCoding.from_state(read(state, "masks", dict))
        source = cls(**given, formats=formats, unlabelled=read(state, "unlabelled", str))
        require(0 <= source.sample_rate < 2**31, "sample rates")
        require(len(source.recording) in (0, 2) and len(source.style) in (0, 3), "columns")
        return source
