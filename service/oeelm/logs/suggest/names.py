"""What a column's name says of its role."""

import re


def _words(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


TIME = _words(r"time(?!out)|stamp|^t(\W|_|$)|\.t$|(^|[\W_])(nano|n|u|m)?secs?$|^date$")
FRACTION = _words(r"(nano|n|u|micro)secs?$")
EPISODE = _words(r"^(episode|trial|run)(_?(id|index))?$")
ACTION = _words(
    r"(^|\.)u(\.|_|\[|\d|$)|^a(\.|_|\[|\d|$)|action|cmd|command|ctrl|torque|tau|throttle|steer|thrust"
    r"|pwm|^rcou\.|(^|[./])(inputs?|controls?)(_?\d+|\[\d+\])?$|servo\d+_raw|servo_?out"
)
# Where a log has names of one of these kinds, the first kind is its action. Autopilots log their
# commands at several stages. A setpoint stands in for a command that was not logged.
USUAL_ACTIONS = (
    _words(r"^actuator_(motors|servos)\.control\["),
    _words(r"^actuator_controls_0\.control\["),
    _words(r"^actuator_outputs\.output\[|^motor\[\d\]$"),
    ACTION,
    _words(r"setpoint|desired|target|_(des|ref)(\W|_|\d|$)"),
)
NO_SIGNAL = _words(
    r"covariance|[./]effort([.\d\[]|$)|\.layout\.|header\.|^/(tf_static|rosout|clock|parameter_events)"
    r"|^/diagnostics|(^|[\W_])(index|idx|id|seq|count|counter|frame|regime|label|mode|status|tick"
    r"|crc\d*|check_?sum|chk(sum)?|(flag|reward|discount)s?|success)$"
    r"|^unnamed|^step$|(^|\.)next[._]|^(infos?|metadata)\."
    r"|(^|\.)(ranges|intensities)[\d\[]|\.(angle|range)_(min|max|increment)$|\.(width|height|step)$"
    r"|^/.*(scan|image|camera_info|cloud|costmap|marker|/map\b|/plan\b|/path\b)"
)
# These are no commands.
MEASURED = _words(r"meas|actual|feedback|estimate|sensor|state|(^|[\W_])(ft|est)(\W|_|$)")
MOTION = _words(r"pos|vel|speed|rate|acc|gyro|imu|odom|angle|obs|^s\.|(^|[\W_])d?q(\W|_|\d|$)|dot")
WRENCH = _words(r"(force|torque|(^|[\W_])[ftm])[._]?[xyz]$|wrench")
BARE_WRENCH = _words(r"^(?!.*(cmd|command|ctrl|action)).*(torque[._]?[xyz]$|wrench)")
ODOMETRY = _words(r"(.*\.pose\.pose\.)orientation\.w")
# Where a log has names of one of these kinds, the first kind is its state.
USUAL_STATES = (
    _words(r"^observation\.state\b"),
    _words(r"^(observations?|data\.obs)\b"),
    _words(r"^vehicle_(angular_velocity\.xyz\[|attitude\.q\[|local_position\.v[xyz]$)|^gyroADC\["),
    _words(r"^/(?!tf\.).*\.(position|velocity|twist|pose|orientation|angular_velocity)\b"),
    _words(r"^(?!/tf\.)"),
    _words(r""),
)


def family(name: str) -> str:
    """The same for all the parts of one wrench."""
    return re.sub(r"\d+|(force|torque|[ftm])?[._]?[xyz]$", "", name.lower())
