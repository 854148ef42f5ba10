"""Colours that colour-blind readers can tell apart: Okabe and Ito's, and then some of Tol's."""

_OKABE_ITO = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_TOL = ("#882255", "#999933", "#332288")

AGENT_COLOURS = (*_OKABE_ITO, "#000000", *_TOL)
ARM_COLOURS = (*_OKABE_ITO, *_TOL, "#777777")  # black marks the true means and the context
