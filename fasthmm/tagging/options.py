"""The choices that a user has. This module is light, so that the command line can start on it."""

import codecs
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal, TypeAlias, cast, get_args

from fasthmm.tagging import formats

Column: TypeAlias = Literal["upos", "xpos", "upos+feats"]
Smoothing: TypeAlias = Literal["guesser", "add-alpha", "one-count", "none"]
Decoder: TypeAlias = Literal["viterbi", "posterior"]

COMPRESSIONS = (".gz", ".bz2", ".xz")
# Well-known formats that are neither read nor written. Any other extension is text.
_FOREIGN_FORMATS = {
    "CSV records": ".csv .psv",
    "JSON records": ".json .jsonl .ndjson .jsonlines .ldjson .geojson .ipynb",
    "YAML or TOML data": ".yaml .yml .toml",
    "XML or HTML markup": ".xml .tei .xmi .tmx .xlf .xliff .rss .sgml .sgm .html .htm .xhtml",
    "a binary table": ".parquet .pq .arrow .feather .orc .avro .sqlite .sqlite3 .db .duckdb .dta",
    "a spreadsheet": ".xlsx .xlsm .xlsb .xls .ods",
    "binary data": ".npy .npz .h5 .hdf5 .pkl .pickle .joblib .msgpack .bson .rds .rdata .spacy",
    "a formatted document": ".pdf .doc .docx .odt .rtf .epub .ppt .pptx",
    "an image": ".png .jpg .jpeg .gif .svg",
    "an archive": ".zip .tar .tgz .tbz .tbz2 .txz .7z .rar .warc",
    "a compression other than .gz, .bz2 and .xz": (
        ".zst .zstd .lz4 .lz .lzma .lzo .br .snappy .sz .z .gzip .bgz .bzip2"
    ),
}
_FOREIGN_OF_SUFFIX = {
    suffix: what for what, suffixes in _FOREIGN_FORMATS.items() for suffix in suffixes.split()
}


def check_choice(name: str, value: object, choices: object) -> None:
    """Refuse a value that `choices`, a list or a Literal type, does not hold."""
    listed = choices if isinstance(choices, list) else get_args(choices)
    if value not in listed:
        raise ValueError(f"{name} must be one of {', '.join(listed)}; got {value!r}")


def column_names(column: str) -> tuple[Column, ...]:
    """Return the columns that a string such as "upos,xpos" names."""
    names = tuple(name.strip() for name in str(column).split(","))
    for name in names:
        check_choice("column", name, Column)
    if len({name.partition("+")[0] for name in names}) < len(names):
        raise ValueError(f"column names one column twice: {column!r}")
    return cast(tuple[Column, ...], names)


def compression_of(name: str) -> str:
    """Return a file name's suffix if it is that of a compression, else an empty string."""
    suffix = PurePath(name).suffix.lower()
    return suffix if suffix in COMPRESSIONS else ""


def suffix_of(name: str) -> str:
    """Return a file name's extension, before that of any compression, in lower case."""
    return PurePath(name.lower().removesuffix(compression_of(name))).suffix


def format_of(name: str) -> str | None:
    """Return the format that a file's name stands for, if any."""
    suffix, known = suffix_of(name), formats.UNTAGGED + formats.TAGGED
    return next((format for format in known if suffix in formats.named(format).suffixes), None)


def foreign_format_of(name: str) -> str | None:
    """Describe the well-known format, none of ours, that a file's name stands for, if any."""
    return _FOREIGN_OF_SUFFIX.get(suffix_of(name))


@dataclass(frozen=True)
class Reading:
    """How files are read.

    Attributes
    ----------
    format : {"text", "tokens", "conllu", "vertical", "slash"}, optional
        By default each file's extension decides.
    encoding : str
        That of the input, and so of the output.
    separator : str
        What stands between a word and its tag in the slash format.
    column : {"upos", "xpos", "upos+feats"}, optional
        Where CoNLL-U has the tags. By default, where the model's training had them. Several may
        be named, as in "upos,xpos"; the first is the main one.
    skip_bad : bool
        Pass over bad sentences and count them, where the first would be an error.
    """

    format: str | None = None
    encoding: str = "utf-8"
    separator: str = "/"
    column: str | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("format", self.format, formats.UNTAGGED + formats.TAGGED)
        if self.column is not None:
            column_names(self.column)
        if len(self.separator) != 1 or self.separator.isspace() or self.separator == "\0":
            raise ValueError(f"the separator must be one visible character; got {self.separator!r}")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not the name of a text encoding") from None

    @property
    def columns(self) -> tuple[Column, ...]:
        """Each column that `column` names; "upos" if it names none."""
        return column_names(self.column or "upos")

    @property
    def is_utf8(self) -> bool:
        """Whether the bytes need no transcoding."""
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def of_file(self, name: str, fallback: str) -> "Reading":
        """Return these options with the format settled for one file."""
        if self.format:
            return self
        if foreign := foreign_format_of(name):
            raise ValueError(
                f"{name}: this extension stands for {foreign}, which fasthmm does not read; "
                "extract the text, or give --format if the file is plain text"
            )
        return replace(GuessedReading(**vars(self)), format=format_of(name) or fallback)


class GuessedReading(Reading):
    """Options whose format comes from a file's name alone, so that its content may belie it."""


@dataclass(frozen=True)
class Writing:
    """How tags are chosen and written.

    Attributes
    ----------
    format : {"conllu", "vertical", "slash"}, optional
        By default the output's extension decides, and failing that the input's format.
    decoder : {"viterbi", "posterior"}
        The likeliest path, or each word's likeliest tag.
    confidence : bool
        Write each tag's posterior probability too.
    """

    format: str | None = None
    decoder: Decoder = "viterbi"
    confidence: bool = False

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("the output format", self.format, formats.TAGGED)
        check_choice("decoder", self.decoder, Decoder)

    def of_file(self, name: str, reading: Reading) -> "Writing":
        """Return these options with the format settled for one input and the output `name`."""
        if foreign := foreign_format_of(name):
            raise ValueError(
                f"{name}: this extension stands for {foreign}, which fasthmm does not write; "
                "name the output .txt, .tsv, .vert or .conllu"
            )
        if by_name := format_of(name):
            formats.named(by_name).check_output(name, reading)
        choices = self.format, by_name, reading.format, formats.DEFAULT_TAGGED
        return replace(self, format=next(choice for choice in choices if choice in formats.TAGGED))
