"""Says before training whether a network will learn, and why not.

A collector (`probe`) fills in `measurements`. The verdict and the report read nothing else.
"""

from nncli.diagnosis.probe import diagnose
from nncli.diagnosis.verdict import Diagnosis

__all__ = ["Diagnosis", "diagnose"]
