"""Credentials, kept out of all that Bagsight says or writes, which may be handed on."""

from __future__ import annotations

import logging
import re
from pathlib import PurePath

HIDDEN = "..."
# These name a secret wherever they end a word, as in PGPASSWORD or AccountKey.
_ENDINGS = (
    "password|passwd|passphrase|userpwd|authcfg|authorization|token|secret|bearer|cookie"
    "|(?:api|access|account|private|secret|subscription)[_-]?key|accesssignature"
)
# The others do so only as a word of their own, and not in monkey=3.
_NAME = rf"(?:{_ENDINGS}|(?<![a-z0-9])(?:pwd|pass|key|sig|signature|auth))"
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\{(?:\}\}|[^}])*\}"""
# A secret may hold any mark. So a bar ends one only before QGIS's own options, and a quotation mark
# only where no word follows.
_OPTION = r"(?:layername|layerid|subset|geometrytype)=|(?:option|credential):"
_LETTER = rf"""(?:[^\s|'"]|\|(?!{_OPTION})|['"]{{1,2}}(?=[\w%&]))"""
_WORD = rf"{_LETTER}+"
_SETTING = rf"(?:(?!;\w+=){_LETTER})+"
_LINE = r"""[^|'"\r\n]+"""
_SCHEME = r"(?:bearer|basic|digest|negotiate|ntlm|oauth|token|api[_-]?key)(?:\s+|%20)"
_FIELDS = r"""(?:\w+="[^"]*",?\s*)+"""
_SUFFIXES = "tiff?|vrt|jp2|img|hdr|nc|h5|zip|gpkg|shp|csv|sli|json|geojson|html"
# What may follow a password's @: a host or a database, but not the rest of a file's name.
_HOST = rf"""(?![^\s'"|]*\.(?:{_SUFFIXES})\b)(?:[a-z(/]|\d+\.\d+\.)"""
_DATABASE = r"\b(?:postgres(?:ql)?|postgis|mysql|mariadb|mssql|oracle|hana)(?:\+\w+)?"
_ORACLE = r"""\b(?:oci|odbc|oracle|geor|georaster):[^\s/,@'"]+[/,]"""

# In each, a group holds what leads up to the secret, and the rest of the match is hidden.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A layer's source in QGIS, and GDAL's settings that hold any headers.
        rf"(\|credential:\w+=|\bGDAL_HTTP_(?:HEADERS|COOKIE)=)(?:{_QUOTED}|{_LINE})",
        # A header of HTTP, whose value may have spaces.
        rf"""(authorization['"]?\s*[:=]\s*['"]?){_SCHEME}(?:{_FIELDS}|{_WORD})""",
        rf"(\b(?-i:Authorization|AUTHORIZATION|Cookie):[ \t]*){_LINE}",
        rf"(\b(?:authorization|cookie):[ \t]*)(?=\S*[\d=]|[\w-]+[ \t]+\S){_LINE}",
        rf"(\b(?:x-[\w-]*(?:key|token|auth)|(?:api|subscription)[_-]?key):[ \t]*){_WORD}",
        rf"(\b(?:private|access|auth)[_-]token:[ \t]*){_WORD}",
        r"(\bbearer\s+)(?=[\w.~+/-]*[\d_]|[\w.~+/-]{20})[\w.~+/=-]{6,}",
        # A setting in a connection string, a dictionary or GDAL's XML, but no folder like key=a.
        rf"((?:\s|\bPG:)password=)(?:{_QUOTED}|{_WORD})",
        r"""(;\s*(?:password|pwd)=)(?!['"{])[^;\r\n]+(?=;)""",
        rf"((?<![\w/\\-])[\w-]*{_NAME}=)(?:{_QUOTED}|{_SETTING})",
        rf"""(https?://\S*/\w*{_NAME}=)[^\s/|'"]+""",
        rf"((?:password|passwd|pwd)\s+=\s*)(?:{_QUOTED}|{_WORD})",
        rf"""((?:{_ENDINGS})['"]\s*:\s*)(?:{_QUOTED})""",
        rf"(<\w*(?:{_ENDINGS})>)[^<]+",
        # A user and a password before a host or a database.
        rf"({_DATABASE}://)\S+(?=@)",
        r"(://)(?:[^/\s?]+|[^/\s:?]+:(?!\d+/)[^\s@]+)(?=@)",
        rf"""({_ORACLE})(?:"[^"]*"|\S+(?=@)|[^\s,:'"]+)""",
        rf"""((?<![^\s'"=(])(?!mailto:)[a-z][\w$#.-]+[/:])[^\s/\\'"]+(?=@{_HOST})""",
        # A signed address has its secret under any name. GDAL also takes one with its marks
        # escaped, and in its own messages it leaves out all before the file's name.
        rf"((?:https?|ftp)://[^\s?]+\?|/vsi\w+\?|\?(?=[\w.%-]+=)){_WORD}",
    )
]


def without_secrets(text: str) -> str:
    """Hide any password, key or signed address in a text, such as a layer's source."""
    for pattern in _SECRETS:
        text = pattern.sub(lambda match: match[1] + HIDDEN, text)
    return text


def file_name(source: str) -> PurePath:
    """Return the name of a raster's file with no folder and no secret, as outputs give it."""
    return PurePath(PurePath(without_secrets(source).partition("?")[0]).name)


def hide_in_causes(error: BaseException | None) -> None:
    """Hide the secrets in an error and in those that led to it, which a traceback shows."""
    while error is not None:
        if isinstance(message := vars(error).get("errmsg"), str):  # as GDAL's errors have
            vars(error)["errmsg"] = without_secrets(message)
        elif len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (without_secrets(error.args[0]),)
        error = error.__cause__ or error.__context__


def hide_in_record(record: logging.LogRecord) -> bool:
    """Hide the secrets in a log record. As a logger's filter, this lets every record pass."""
    record.msg, record.args = without_secrets(record.getMessage()), ()
    return True
