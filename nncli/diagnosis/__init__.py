"""Says before training whether a network will learn, and why not."""

from nncli.diagnosis.findings import Finding
from nncli.diagnosis.verdict import Diagnosis, diagnose

__all__ = ["Diagnosis", "Finding", "diagnose"]
