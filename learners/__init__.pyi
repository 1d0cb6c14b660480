from . import cells as cells
from .adf.classifier import ADFClassifier as ADFClassifier
from .annealing import AnnealingSelector as AnnealingSelector
from .chaotic.classifier import ChaoticClassifier as ChaoticClassifier
from .clustering.active import ActiveClustering as ActiveClustering
from .clustering.ensemble import EnsembleClustering as EnsembleClustering
from .neurule.classifier import NeuruleClassifier as NeuruleClassifier
from .revision.reviser import RuleReviser as RuleReviser
