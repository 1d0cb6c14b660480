from . import learners as learners
from .engine.batch.result import BatchResult as BatchResult
from .engine.consulting.asking import Question as Question
from .engine.consulting.consultation import Consultation as Consultation
from .engine.explaining.explanation import Explanation as Explanation
from .engine.result import Result as Result
from .engine.system import System as System
from .kb.errors import DataError as DataError
from .kb.errors import FactError as FactError
from .kb.errors import FileError as FileError
from .kb.errors import NeurulesError as NeurulesError
from .kb.errors import RuleFileError as RuleFileError
from .kb.errors import UnknownNameError as UnknownNameError
from .loading import load as load
from .loading import loads as loads

__version__: str
