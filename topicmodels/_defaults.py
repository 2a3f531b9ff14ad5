"""Defaults that the estimator and the command share. The command's help loads nothing heavier."""

AUTO = "auto"
N_TOPICS = 20
MODEL = "mixture"
SOLVER = "fairgrad"
LAM = "adaptive"
MAX_WORDS = 5000
DEMO_EPOCHS = 24
WORD_RANKINGS = (AUTO, "distinctive", "correlation", "frequency", "model")
# The parameters that the first release lacked, at the values that it behaved as.
ADDED_PARAMETERS = {
    "phrases": False,
    "lemmas": False,
    "keep_words": None,
    "seed_words": None,
    "min_fit": 0.0,
    "stability": 0,
}
