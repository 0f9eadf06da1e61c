"""The ways in which a file is spoilt."""

import re

import numpy as np

WORDS = (
    *(b"", b"0", b"-1", b"1e400", b"1e-400", b"nan", b"inf", b"99999999999", b"0.5", b"null", b"x"),
    *(b"{", b"}", b"[]", b"{}", b'""', b",", b"\n", b"\0", b"\xff\xfe", b"<a>", b"=", b"9" * 5000),
)
_TOKEN = re.compile(rb"[-+\w.]+")


def damaged(content: bytes, rng: np.random.Generator) -> bytes:
    """Return `content` with one to three faults, most often near its start, where headers are."""
    for _ in range(rng.integers(1, 4)):
        at, kind = int(len(content) * rng.random() ** rng.choice([1, 3])), rng.integers(7)
        end = at + int(rng.choice([1, 8, 80]))
        word, token = WORDS[rng.integers(len(WORDS))], _TOKEN.search(content, at)
        if kind < 3 and token:
            content = content[: token.start()] + word + content[token.end() :]
        elif kind == 3:
            content = content[:at] + rng.bytes(len(content[at:end])) + content[end:]
        elif kind == 4:
            content = content[:at] + content[at:end] * int(rng.choice([0, 2, 500])) + content[end:]
        elif kind == 5:
            lines = content.split(b"\n")
            lines.pop(rng.integers(len(lines)))
            content = b"\n".join(lines)
        else:
            content = content[:at]
    return content
