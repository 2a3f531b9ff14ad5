"""Train ECRTM on real speeches, with MSOO and with the plain sum, and compare the topics."""

from topicmodels._demo._result import Result
from topicmodels._demo._run import run_demo
from topicmodels._demo._speeches import FIRST_YEAR

__all__ = ["FIRST_YEAR", "Result", "run_demo"]
