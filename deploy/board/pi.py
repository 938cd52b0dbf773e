"""The two files on a Raspberry Pi's boot partition that decide who gets the UART on pins 8 and 10."""

import re

BEGIN, END = "# Covey: the full UART goes to the autopilot", "# End of Covey's part"
# Bluetooth has the full UART on a Pi 3, 4 and Zero 2. On a Pi 5, serial0 is the debug socket unless it is moved.
UART = f"""{BEGIN}
[all]
enable_uart=1
dtoverlay=disable-bt
dtoverlay=
[pi5]
dtparam=uart0=on
dtparam=uart0_console=on
[all]
{END}
"""


def config(text: str) -> str:
    return re.sub(f"{BEGIN}.*?{END}\\s*", "", text, flags=re.DOTALL).rstrip() + "\n\n" + UART


def cmdline(text: str, *settings: str) -> str:
    """One line with no serial console, and with each `name=value` in place of any that it had."""
    replaced = tuple(setting.partition("=")[0] + "=" for setting in settings)
    serial = re.compile(r"console=(serial|ttyAMA|ttyS)\d")
    kept = [word for word in text.split() if not serial.match(word) and not word.startswith(replaced)]
    return " ".join([*kept, *settings]) + "\n"
