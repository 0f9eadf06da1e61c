"""Fit the automatic method's judge, or the assessor of lists, again."""

import argparse

from . import assessor, judge

FITTINGS = {"judge": judge.main, "assessor": assessor.main}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("./dev fit", description=__doc__)
    parser.add_argument("what", choices=FITTINGS)
    FITTINGS[parser.parse_args().what]()
