"""Says whether a network will learn, and why not; `outcome` says afterwards whether it did.

A probe and a rehearsal fill in `measurements`. The verdict and the report read nothing else.
"""

from nncli.diagnosis.probe import diagnose
from nncli.diagnosis.verdict import Diagnosis

__all__ = ["Diagnosis", "diagnose"]
