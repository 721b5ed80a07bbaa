from .metrics import percent
from .normal.threshold import count_parts, false_alarm_interval

__all__ = ["count_parts", "false_alarm_interval", "percent"]
