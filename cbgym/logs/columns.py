"""The names that a log's columns have in a table."""

from cbgym.features.tables.columns import name_key

USUAL_NAMES = {
    "action": [
        *("action", "arm", "action_id", "arm_id", "chosen_action", "chosen_arm"),
        *("item_id", "item", "treatment", "variant"),
    ],
    "reward": ["reward", "click", "clicked", "conversion", "converted", "outcome", "revenue"],
    "cost": ["cost", "loss"],
    "probability": [
        *("probability", "propensity", "propensity_score", "pscore", "prob", "p"),
        *("action_probability", "action_prob", "logging_probability"),
    ],
    "available": ["available", "available_actions", "available_arms"],
    "lists": ["list_number"],
}
COUNT, POSITION, VISITOR = "rounds_represented", "position", "visitor_number"
ARM_PREFIX = "arm."  # of a column that holds a feature of the arm played
_BOOKKEEPING = ["timestamp", "event_id", "id", "index", "round", COUNT, VISITOR]
RESERVED = {name_key(name) for names in [*USUAL_NAMES.values(), _BOOKKEEPING] for name in names}
