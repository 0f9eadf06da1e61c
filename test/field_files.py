"""One spectrum, as each field instrument and database saves it."""

import struct

import numpy as np

NM = np.arange(350.0, 2500, 10)
TRUE = np.round(0.2 + 0.1 * np.sin(NM / 200), 4)


def asd(has_reference=True):
    header, white = bytearray(b"as7".ljust(484, b"\0")), np.linspace(9000, 300, len(NM))
    struct.pack_into("<B4xffB4xH", header, 186, 0, NM[0], 10, 2, len(NM))
    between = struct.pack("<H16xH", 0xFFFF * has_reference, 4) + b"note"
    return bytes(header) + (TRUE * white).tobytes() + between + white.tobytes()


def sig(values=TRUE):
    rows = [f"{nm}  9000.5  {9000 * v:.2f}  {100 * v:.2f}\n" for nm, v in zip(NM, values)]
    rows[70:70] = [f"{nm + 3}  1  1  99.0\n" for nm in NM[66:69]]  # the next detector starts
    return "/*** Spectra Vista SIG Data ***/\nname= a.sig\nintegration= 1, 2\ndata= \n" + "".join(
        rows
    )


def sed(title="Reflect. %", scale=100):
    rows = (f"{nm}\t2.0\t{2 * v:.4f}\t{scale * v:.4f}\n" for nm, v in zip(NM, TRUE))
    return f"Version: 2.3\nData:\nWvl\tRad. (Ref.)\tRad. (Target)\t{title}\n" + "".join(rows)


def ecosis():
    names = "Lignin,Lignin Units,Measurement Units,sample name," + ",".join(f"{nm:g}" for nm in NM)
    return f"{names}\n" + "".join(f"9.2,%,Percent,{n},{','.join(map(str, TRUE))}\n" for n in "ab")


def specchio():
    above = "File Name,a,b\nIntegration Time,17,17\nAltitude,1.5,1.5\nComments\nTags,1,2,3,4\n"
    return above + "".join(f"{nm},{v},0.5\n" for nm, v in zip(NM, TRUE))


FILES = {
    "a.asd": asd(),
    "a.sig": sig().encode(),
    "commas.sig": sig().replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
    "a.sed": sed().encode(),
    "fraction.sed": sed("Reflect. [1.0]", 1).encode(),
    "energy.sed": sed("Chan.#").encode(),
    "ecosis.csv": ecosis().encode(),
    "specchio.csv": specchio().encode(),
}
