"""Credentials, kept out of all that Bagsight says or writes, which may be handed on."""

import re

_NAMES = "password|passwd|pwd|authcfg|token|secret|signature|sig|key"
_VALUE = r"""(?:'(?:\\.|[^'])*'|"[^"]*"|[^\s;&|'"]+)"""
_SECRETS = re.compile(
    rf"(?i)(\|credential:\w+=)(?:[^|'\"\s]+)|(\b\w*(?:{_NAMES})=){_VALUE}|(://)[^/\s?]+(?=@)"
)
# A signed address has its secret under any name. GDAL also takes one with its marks escaped, and
# in its own messages it leaves out all before the file's name.
_QUERY = re.compile(r"(?i)((?:https?|ftp)://[^\s?]+\?|/vsi\w+\?|\?(?=[\w.%-]+=))[^\s|'\"]+")


def without_secrets(text: str) -> str:
    """Hide any password, key or signed address in a `text`, such as a layer's source."""
    return _QUERY.sub(r"\1...", _SECRETS.sub(lambda it: f"{it[1] or it[2] or it[3]}...", text))
