"""The colours that the layers and the report share."""

RAMP = ("#0b0b1a", "#3b1a63", "#e5502f", "#fcf6a4")  # at a map's four stops
DETECTION, DOUBTFUL, CONFIRMED, REJECTED = "#00e5ff", "#c5d0da", "#39e75f", "#ff5c7a"
POSITIVE, NEGATIVE, UNUSED = "#ffd92f", "#5b9bff", "#9e9e9e"
FLAGGED, FLAGGED_NEGATIVE = "#ff3b30", "#e040fb"
TRUTH = "#ff9f1c"
