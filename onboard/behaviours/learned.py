"""Kernel tracking on a drone: learning from its samples, steering by them, and knowing when not to."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from onboard.behaviours import transitions
from onboard.behaviours.transitions import COMMAND, LONGEST_TICK, POSITION, RAMP, STEP, Reading
from onboard.fleet import TICK
from onboard.kernel.control import Controller
from onboard.kernel.embedding import Embedding, candidates
from onboard.kernel.model import Form, Model
from onboard.safety.tracking import Tracker
from onboard.supervisor import Alert
from onboard.vectors import LEVEL, Array

STEPS = 8  # of look-ahead
RESOLUTION = 0.1  # m, m/s or m/s²; a calm calibration must not make every breath of wind a novelty
SMOOTHING = 0.05  # m of error that a change of 1 m/s² from step to step is worth
LIMITS = 2.0  # likewise, each m/s or m/s² beyond the reference's limits
DAMPING = 1e-4  # m²
NEAR = 2.0  # m; from further off the path, braking takes longer than the look-ahead, so ordinary tracking closes in
NOVEL = 3.0  # see Embedding.novelty
FASTER = 1.15  # times the fastest sample; among so many inputs, speed alone would hardly show as novelty
SURPRISE, MEMORY = 4.0, 1.0  # times its leave-one-out error by which the model may miss, as an RMS over that many s
RETRY = 2000  # ms back inside the samples before it steers again


class Learner:
    times = STEP * np.arange(STEPS + 1)  # s from now at which it needs the path

    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.smoothing = tracker, SMOOTHING
        self.model: Model | None = None
        self.samples: Array = np.empty(0)
        self._failed = False
        self._trying: Iterator[Embedding] = iter(())
        self._recent: deque[Reading] = deque(maxlen=round(3 * STEP / TICK))
        self._alerts, self._outside_until, self._missing, self._fastest = Alert(0), 0, 0.0, 0.0

    def study(self, samples: Array) -> bool:
        """Replace the model, over the next few ticks, unless the samples would not do."""
        if usable := not transitions.lack(samples):
            inputs, outcomes = Form.HOLONOMIC.samples(*transitions.parts(samples))
            self.samples, self.model, self._trying = samples, None, candidates(inputs, outcomes, RESOLUTION)
            self._fastest, self._failed = FASTER * np.abs(samples[..., COMMAND]).max(), False
        return usable

    def inherit(self, samples: bytes) -> None:
        """Study what `samples.tobytes()` gave in the agent's last life."""
        if samples:
            self.study(np.frombuffer(samples, transitions.SAMPLE))

    def fail(self) -> None:
        """A calibration flight taught nothing. The operator must not take the old model for a new one."""
        self.model, self.samples, self._trying, self._failed = None, np.empty(0), iter(()), True

    def tick(self) -> Alert:
        """Try one more bandwidth, since all at once could overrun a small board. Returns this tick's alerts."""
        if (tried := next(self._trying, None)) and not (self.model and self.model.embedding.error <= tried.error):
            self.model, accel = Model(Form.HOLONOMIC, tried), self.tracker.body["accel"][LEVEL]
            self._controller = Controller(self.model, accel * np.array([(-1, -1), (1, 1)]), STEPS, 1, DAMPING)
            self._outside_until, self._missing = 0, 0.0
        alerts, self._alerts = self._alerts, Alert(0)
        return alerts | Alert.UNCALIBRATED * self._failed

    def steer(self, now: int, path: Array, ordinary: complex) -> complex:
        """The horizontal velocity to ask for. `path` is where the aircraft should be at `times`."""
        if self.model is None:
            self._alerts = Alert.UNCALIBRATED
            return ordinary
        recent, seconds = self._recent, now / 1000
        elapsed = seconds - recent[-1][0].real if recent else np.inf
        if elapsed > LONGEST_TICK:
            recent.clear()
        recent.append(transitions.reading(self.tracker, seconds))
        if seconds - recent[0][0].real >= 2 * STEP:
            flown = transitions.states(np.array(recent), seconds - self.times[2::-1])
            if not self._inside(self.model, flown, elapsed):
                self._outside_until = now + RETRY
            if now >= self._outside_until and abs(path[0] - flown[1, POSITION]) < NEAR:
                return complex(flown[1, COMMAND] + self._ramp(flown[1], path[1:], elapsed) * elapsed)
        self._alerts = Alert.OUTSIDE_SAMPLES * (now < self._outside_until) | Alert(0)
        return ordinary

    def _inside(self, model: Model, flown: Array, elapsed: float) -> bool:
        """Whether the step just flown was like the samples, and ended as they foretold."""
        inputs, outcome = model.form.samples(*transitions.parts(flown[None]))
        wrong = (model.embedding.mean(inputs) - outcome).view(complex)
        wrong[:, POSITION] /= STEP  # as a speed, or a steady drift would hardly count
        miss = float(np.linalg.norm(wrong)) / max(model.embedding.error, RESOLUTION)
        self._missing += (min(miss, 3 * SURPRISE) ** 2 - self._missing) * elapsed / MEMORY
        alike = abs(flown[1, COMMAND]) <= self._fastest and model.embedding.novelty(inputs)[0] <= NOVEL
        return bool(alike and self._missing <= SURPRISE**2)

    def _ramp(self, state: Array, path: Array, elapsed: float) -> complex:
        speed, accel = self.tracker.body[["speed", "accel"]][LEVEL].item()

        def residuals(states: Array, actions: Array) -> Array:
            ramps = actions.view(complex)[..., 0]
            jerks = np.diff(ramps, prepend=state[RAMP])
            beyond = np.maximum(abs(states[..., COMMAND]) - speed, 0) + 1j * np.maximum(abs(ramps) - accel, 0)
            terms = states[..., POSITION] - path, self.smoothing * jerks, LIMITS * beyond
            return np.ascontiguousarray(np.concatenate(terms, 1)).view(float)

        return complex(*self._controller.act(state, residuals, elapsed / STEP))
