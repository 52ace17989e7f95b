"""The choices that a user has. This module is light, so that the command line can start on it."""

import codecs
import operator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal, TypeAlias, cast, get_args

from fasthmm.tagging import formats

Column: TypeAlias = Literal["upos", "xpos", "upos+feats"]
Smoothing: TypeAlias = Literal["guesser", "add-alpha", "one-count", "none"]
Decoder: TypeAlias = Literal["viterbi", "posterior"]
Errors: TypeAlias = Literal["strict", "replace", "ignore", "backslashreplace"]

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
DEFAULT_FIELD, DEFAULT_ID_FIELD = "text", "id"
# Well-known formats that are neither read nor written. Any other extension is text.
_FOREIGN_FORMATS = {
    "a JSON document": ".json .geojson .ipynb",
    "YAML or TOML data": ".yaml .yml .toml",
    "XML or HTML markup": ".xml .tei .xmi .tmx .xlf .xliff .rss .sgml .sgm .html .htm .xhtml",
    "a binary table": ".arrow .feather .orc .avro .sqlite .sqlite3 .db .duckdb .dta",
    "a spreadsheet": ".xlsx .xlsm .xlsb .xls .ods",
    "binary data": ".npy .npz .h5 .hdf5 .pkl .pickle .joblib .msgpack .bson .rds .rdata .spacy",
    "a formatted document": ".pdf .doc .docx .odt .rtf .epub .ppt .pptx",
    "an image": ".png .jpg .jpeg .gif .svg",
    "an archive": ".zip .tar .tgz .tbz .tbz2 .txz .7z .rar .warc",
    "a compression other than .gz, .bz2, .xz and .zst": (
        ".zstd .lz4 .lz .lzma .lzo .br .snappy .sz .z .gzip .bgz .bzip2"
    ),
}
_WITH_FIELD = {".tsv": "tsv", ".json": "jsonl"}  # what these hold if a field is named
_MAX_COLUMN = 1000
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
    if not isinstance(column, str):
        raise TypeError(f"column must be one string, as in 'upos,xpos'; got {column!r:.60}")
    names = tuple(name.strip() for name in column.split(","))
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
    if not (suffix := suffix_of(name)) or suffix in formats.OPTIONAL:
        return formats.OPTIONAL.get(suffix)
    every = formats.UNTAGGED + formats.TAGGED + formats.RECORDS
    known = (format for format in every if format not in formats.OPTIONAL.values())
    return next((format for format in known if suffix in formats.named(format).suffixes), None)


def foreign_format_of(name: str) -> str | None:
    """Describe the well-known format, none of ours, that a file's name stands for, if any."""
    return _FOREIGN_OF_SUFFIX.get(suffix_of(name))


@dataclass(frozen=True)
class Reading:
    """How files are read.

    Attributes
    ----------
    format : str, optional
        "text", "lines", "tokens", "conllu", "vertical", "columns", "slash", "jsonl", "csv", "tsv"
        or "parquet". By default each file's extension decides.
    encoding : str
        That of the input, and so of the output.
    separator : str
        What stands between a word and its tag in the slash format.
    column : {"upos", "xpos", "upos+feats"}, optional
        Where CoNLL-U has the tags. By default, where the model's training had them. Several may
        be named, as in "upos,xpos"; the first is the main one.
    skip_bad : bool
        Pass over bad sentences or records and count them, where the first would be an error.
    errors : {"strict", "replace", "ignore", "backslashreplace"}
        Python's handler for bytes that do not decode.
    word_column, tag_column : int, optional
        Where a column file has them, counted from 1; by default the first and the last.
    field : str, optional
        The one that holds a record's text; "text" by default.
    id_field : str, optional
        The one that names a record in CoNLL-U and in a table of tokens; "id", if there is one.
    """

    format: str | None = None
    encoding: str = "utf-8"
    separator: str = "/"
    column: str | None = None
    skip_bad: bool = False
    errors: Errors = "strict"
    word_column: int | None = None
    tag_column: int | None = None
    field: str | None = None
    id_field: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("format", self.format, formats.UNTAGGED + formats.TAGGED + formats.RECORDS)
        check_choice("errors", self.errors, Errors)
        for number in self.word_column, self.tag_column:
            if number is not None and not 1 <= operator.index(number) <= _MAX_COLUMN:
                raise ValueError(f"columns are counted from 1 to {_MAX_COLUMN:,}; got {number}")
        if self.tag_column == (self.word_column or 1):
            raise ValueError(f"the words and the tags cannot both be in column {self.tag_column}")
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
        """Whether the encoding is UTF-8, under any of its names."""
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def is_verbatim(self) -> bool:
        """Whether a file's bytes are read as they are."""
        return self.is_utf8 and self.errors == "strict"

    def of_file(self, name: str, fallback: str) -> "Reading":
        """Return these options with the format settled for one file."""
        if self.word_column or self.tag_column:
            return self._of_column_file(name)
        if self.format:
            return self
        if self.field is not None:
            by_field = "jsonl" if name == "-" else _WITH_FIELD.get(suffix_of(name))
            if by_field:
                return replace(self, format=by_field)
        if foreign := foreign_format_of(name):
            raise ValueError(
                f"{name}: this extension stands for {foreign}, which fasthmm does not read; "
                "extract the text, or give --format if the file is plain text or JSON Lines"
            )
        return replace(GuessedReading(**vars(self)), format=format_of(name) or fallback)

    def _of_column_file(self, name: str) -> "Reading":
        named = self.format or foreign_format_of(name) or _column_format_of(name)
        if named not in (None, "vertical", "columns"):
            raise ValueError(
                f"{name}: --word-column and --tag-column are for columns between tabs or spaces, "
                f"not for {named}; see --column and --field, or give --format columns"
            )
        return replace(self, format="columns")


def _column_format_of(name: str) -> str | None:
    """Return the format that a name stands for, where column files are concerned."""
    format = format_of(name)
    return "columns" if format == "vertical" or suffix_of(name) == ".conll" else format


class GuessedReading(Reading):
    """Options whose format comes from a file's name alone, so that its content may belie it."""


@dataclass(frozen=True)
class Writing:
    """How tags are chosen and written.

    Attributes
    ----------
    format : {"conllu", "vertical", "columns", "slash", "jsonl", "csv", "tsv", "parquet"}, optional
        By default the output's extension decides, and failing that the input's format.
    decoder : {"viterbi", "posterior"}
        The likeliest path, or each word's likeliest tag.
    confidence : bool
        Write each tag's posterior probability too.
    lemmas : bool
        Write each word's lemma too.
    per_token : bool
        Write a table with a row for each token, in one of the formats of records.
    """

    format: str | None = None
    decoder: Decoder = "viterbi"
    confidence: bool = False
    lemmas: bool = False
    per_token: bool = False

    def __post_init__(self) -> None:
        if self.format is not None:
            check_choice("the output format", self.format, formats.TAGGED + formats.RECORDS)
        check_choice("decoder", self.decoder, Decoder)

    def of_file(self, name: str, reading: Reading) -> "Writing":
        """Return these options with the format settled for one input and the output `name`."""
        if foreign := foreign_format_of(name):
            raise ValueError(
                f"{name}: this extension stands for {foreign}, which fasthmm does not write; "
                "name the output .txt, .vert, .conllu, .jsonl, .csv, .tsv or .parquet"
            )
        by_name = _column_format_of(name) if reading.format == "columns" else format_of(name)
        if suffix_of(name) == ".tsv" and (self.per_token or reading.format in formats.RECORDS):
            by_name = "tsv"
        own = "tsv" if self.per_token and reading.format not in formats.RECORDS else reading.format
        choices = self.format, by_name, own, formats.DEFAULT_TAGGED
        format = next(choice for choice in choices if choice in formats.TAGGED + formats.RECORDS)
        if by_name in ("jsonl", "parquet") and format != by_name:
            raise ValueError(f"{name}: this extension stands for {by_name}, and not for {format}")
        if self.per_token and format not in formats.RECORDS:
            raise ValueError(f"--per-token writes {', '.join(formats.RECORDS)}, and not {format}")
        for checked in {by_name, format} - {None}:
            formats.named(checked).check_output(name, reading)
        return replace(self, format=format)
