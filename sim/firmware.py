"""Starting the user's own SITL builds of ArduCopter and PX4, each vehicle at its own home and so its own origin."""

import os
from pathlib import Path

import numpy as np

from onboard.autopilot.audit import rules
from onboard.errors import CoveyError
from onboard.fleet import Fleet
from onboard.site import to_globe
from sim.processes import Processes

# PX4's start-up script fixes these ports: add the system id. Above the last id, instances share a port.
PX4_OFFBOARD, PX4_TRUTH, PX4_LAST_ID = 14539, 19409, 10


def executable(path: Path, option: str) -> Path:
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise CoveyError(f"{option}: {path} is not a program; name the SITL binary that the firmware's build made")
    return path.resolve()


def _audited(fleet: Fleet, index: int) -> dict[str, float]:
    """What the audit wants, leaving alone the limits whose defaults are already generous."""
    generous = ("ANGLE_MAX", "MPC_")
    chosen = [
        rule for rule in rules(fleet, index) if not (rule.at_least and next(iter(rule.names)).startswith(generous))
    ]
    return {name: rule.value(name) for rule in chosen for name in rule.names}


def start_ardupilot(
    processes: Processes, binary: Path, fleet: Fleet, index: int, truth_port: int, rc_port: int
) -> None:
    drone = fleet.drones[index]
    parameters = {
        "FRAME_CLASS": 1,
        "FRAME_TYPE": 0,
        "BATT_MONITOR": 4,
        "SIM_BARO_RND": 0,
        "MOT_THST_HOVER": 0.39,
        "MOT_THST_EXPO": 0.65,
        "MOT_BAT_VOLT_MIN": 9.6,
        "MOT_BAT_VOLT_MAX": 12.8,
        "ATC_RAT_YAW_P": 0.3,
        "ATC_RAT_YAW_I": 0.02,
        "LOG_BACKEND_TYPE": 0,
        "BATT_CAPACITY": 10_000,
        **_audited(fleet, index),  # a build ignores the names that it doesn't know
    }
    for axis, offset in zip("XYZ", (5, 13, -18), strict=True):  # its simulated sensors must look calibrated
        parameters |= {f"INS_ACC{n}OFFS_{axis}": 0.001 for n in ("", 2)} | {
            f"INS_ACC{n}SCAL_{axis}": 1.001 for n in ("", 2)
        }
        parameters |= {f"COMPASS_OFS{n}_{axis}": offset for n in ("", 2, 3)}
    defaults = processes.folder / f"ardupilot-{drone.id}.parm"
    defaults.write_text("".join(f"{name} {value}\n" for name, value in parameters.items()))
    latitude, longitude, altitude = to_globe(fleet.site, np.array([*drone.home, 0.0]))
    ports = {0: f"udpclient:{drone.link.removeprefix('udp:')}", 1: f"udpclient:127.0.0.1:{truth_port}"}
    serials = [f"--serial{n}={ports.get(n, 'none')}" for n in (0, 1, 2, 5, 6, 7, 8)]  # 3 and 4 are its GPS
    command = [binary, "--model=+", f"--home={latitude},{longitude},{altitude},0", f"--defaults={defaults}", "--wipe"]
    processes.start(f"ardupilot-{drone.id}", [*command, f"--sysid={drone.id}", f"--rc-in-port={rc_port}", *serials])


def start_px4(processes: Processes, binary: Path, fleet: Fleet, index: int) -> None:
    drone, scripts = fleet.drones[index], binary.parent.parent / "etc"
    if not scripts.is_dir():
        raise CoveyError(f"--px4: there is no {scripts}; leave the binary in its build folder, as bin/px4")
    latitude, longitude, altitude = to_globe(fleet.site, np.array([*drone.home, 0.0]))
    parameters = {
        **_audited(fleet, index),
        "SIM_BAT_DRAIN": fleet.airframe(index).endurance,
        "SIH_KDV": 0.15,  # the default drag is far above a real quadcopter's
        "SDLOG_MODE": -1,
    }
    env = {"PX4_SYS_AUTOSTART": 10040, "PX4_SIMULATOR": "sihsim", "PX4_SIM_MODEL": "sihsim_quadx"}
    env |= {"PX4_HOME_LAT": latitude, "PX4_HOME_LON": longitude, "PX4_HOME_ALT": altitude}
    env |= {f"PX4_PARAM_{name}": value for name, value in parameters.items()}
    processes.start(f"px4-{drone.id}", [binary, "-d", "-i", drone.id - 1, scripts], {k: str(v) for k, v in env.items()})
