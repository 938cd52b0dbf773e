"""The page in real Chromium, flying a simulated world."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from groundstation import requests
from onboard.site import to_globe
from tests.groundstation.desks import OPERATOR, Recorded, flown, served, until
from tests.support import stock

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
# A gamepad that a test can move, and a count of the tones played.
PROBES = """
window.pad = { mapping: "standard", axes: [0, 0, 0, 0], buttons: [{}, {}] };
navigator.getGamepads = () => [null, window.pad];
window.tones = 0;
OscillatorNode.prototype.start = new Proxy(OscillatorNode.prototype.start, {
  apply: (start, tone, when) => { window.tones += 1; return start.apply(tone, when); },
});
"""


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if any raises, breaks its policy or asks another server for anything."""
    context, faults = browser.new_context(viewport={"width": 1180, "height": 720}), []
    context.add_init_script(PROBES)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    context.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))

    def visit(url):
        page = context.new_page()
        page.goto(url)
        return page

    yield visit
    context.close()
    assert not faults


def states(page):
    return page.locator("#drones td span")


def steering(server):
    return [command[1] for _, command in server.orders("steer")][-1:]


def test_take_off_steer_lose_a_drone_land_and_replay(tmp_path, visit):
    with served(world := Recorded(tmp_path, stock(3)), speed=3) as server:
        page = visit(server.url)
        expect(page.locator("#verdict")).to_have_text("GO")
        page.click("#takeoff")
        page.get_by_role("button", name="Cancel").click()
        page.click("#takeoff")
        expect(page.locator("#question")).to_have_text("Arm all 3 drones and take off?")
        assert not server.orders("takeoff")
        page.click("#confirm")
        expect(states(page)).to_have_text(["Holding"] * 3)
        expect(page.locator("#orders")).to_contain_text("3 of 3 accepted")

        page.get_by_role("button", name="Form", exact=True).click()
        until(lambda: all(row["group"] for row in server.call("state")[1]["drones"]))
        east = world.truth[:, 1].mean()
        page.keyboard.down("ArrowRight")
        until(lambda: world.truth[:, 1].mean() > east + 3)
        page.keyboard.up("ArrowRight")
        until(lambda: steering(server) == [[0, 0, 0]])

        tones = page.evaluate("tones")
        server.do(lambda: world.run_agent(2, False))
        expect(page.locator("#alerts")).to_contain_text("Link lost: drone 3")
        expect(page.locator("#drones tr.old td:first-child")).to_have_text(["3"])
        assert page.evaluate("tones") > tones
        page.click("#land")
        expect(states(page)).to_have_text(["Ready", "Ready", "Flying"])
        expect(page.locator("#orders li").first).to_contain_text("no answer: drone 3")

        page.click("#show-replay")
        expect(page.locator("#airborne")).to_have_text("0 of 3")
        flight = server.call(f"flights/{world.desk.recording.path.name}")[1]
        page.fill("#slider", str(round(flight["marks"][1]["time"] - flight["start"]) + 1))
        expect(states(page)).to_have_text(["Flying"] * 3)
        expect(page.locator("#land")).to_be_visible()
        page.select_option("#speed", "16")
        page.click("#play")
        expect(states(page)).to_have_text(["Ready", "Ready", "Flying"])


def test_every_way_of_steering_stops_when_let_go(tmp_path, visit):
    with served(Recorded(tmp_path, stock(2)).airborne(), speed=1) as server:
        page = visit(server.url)
        expect(page.locator("#airborne")).to_have_text("2 of 2")

        def steers(velocity, push, let_go):
            push()
            until(lambda: (last := steering(server)) and np.allclose(last[0], velocity, atol=0.1))
            let_go()
            until(lambda: steering(server) == [[0, 0, 0]])

        def drag(name, right, down):
            box = page.locator(name).bounding_box()
            page.hover(name)
            page.mouse.down()
            page.mouse.move(box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down)

        def tilt(*axes):
            return lambda: page.evaluate("axes => { pad.axes = axes; }", axes)

        def blur():
            page.evaluate("dispatchEvent(new Event('blur'))")

        steers([0, -2, 0], lambda: drag("#stick", -100, 0), page.mouse.up)
        steers([0, 0, -1], lambda: drag("#climb", 0, -100), page.mouse.up)
        steers([-2, 0, 0], tilt(0.1, 1, 0, 0), tilt(0.1, 0, 0, 0))
        steers([0, 2, 0], tilt(1, 0, 0, 0), blur)
        steers(
            [2, 0, 0], lambda: page.keyboard.down("ArrowUp"), blur
        )  # the gamepad is still tilted, and must not count
        steers([0, 0, 1], lambda: page.keyboard.down("s"), lambda: page.click("#hold"))
        steers([0, 0, -1], lambda: page.keyboard.down("w"), page.close)
        until(lambda: server.call("state")[1]["operator"] is None)


def test_go_to_a_mission_and_the_other_commands(tmp_path, visit):
    world = Recorded(tmp_path, stock(2)).airborne()
    with served(world, speed=4) as server:
        page = visit(server.url)
        expect(page.locator("#airborne")).to_have_text("2 of 2")
        start, box = world.truth.mean(0), page.locator("#plan").bounding_box()
        page.click("#goto")
        page.click("#plan", position={"x": box["width"] / 2, "y": box["height"] / 2 - 100})
        goal = np.mean(until(lambda: server.orders("goto"))[0][1][1], 0)
        assert goal[0] > start[0] + 2 and np.allclose(goal[1:], start[1:], atol=0.7)
        until(lambda: all(row["group"] for row in server.call("state")[1]["drones"]))

        latitude, longitude, _ = to_globe(world.fleet.site, np.array([60.0, 0, 0]))
        rows = [f"{i}\t0\t3\t16\t0\t0\t0\t0\t{latitude}\t{longitude}\t6\t1" for i in (0, 1)]
        (route := tmp_path / "<b>.waypoints").write_text("\n".join(["QGC WPL 110", *rows]))
        page.click("#more")
        page.click("#mission")
        page.set_input_files("#details input[type=file]", route)
        page.click("#confirm")
        expect(page.locator("#question")).to_have_text("Fly <b>.waypoints?")
        page.click("#confirm")
        routes = until(lambda: server.call("state")[1]["routes"])
        assert np.allclose([path[-1][0] for path in routes.values()], 60, atol=1)
        until(lambda: world.truth[0, 0] > 25)

        page.click("#kill")
        expect(page.locator("#dialog")).to_be_visible()
        page.click("#hold")  # one click, even over a question
        expect(states(page)).to_have_text(["Holding"] * 2)
        for name in "Resume", "Turn", "Yaw", "Swap sides", "Behave", "Identify", "Return":
            page.get_by_role("button", name=name, exact=True).click()
            expect(page.locator("#orders li b").first).to_have_text(name.split()[0])
            expect(page.locator("#orders li").first).to_contain_text("not loaded" if name == "Behave" else "2 of 2")
        assert not server.orders("kill")
        page.click("#drones tr:nth-child(2)")
        for name in "repair", "drop", "kill":
            page.click(f"#{name}")
            page.click("#confirm")
            expect(page.locator("#orders li b").first).to_have_text(name.capitalize())
        assert server.orders("drop") == [[[1, 2], ["Drop", 2, False]]]
        assert server.orders("kill") == [[[2], ["Kill"]]]


def test_an_override_is_explicit_and_recorded(tmp_path, visit):
    world = Recorded(tmp_path, stock(2))
    for autopilot in world.autopilots:
        autopilot.flown = 500  # s of its endurance
    with served(world) as server:
        page = visit(server.url)
        page.click("[data-tab=preflight]")
        expect(page.locator("#checks td:last-child b")).to_have_text(["Battery: "] * 2)
        page.click("#takeoff")
        page.click("#confirm")
        expect(page.locator("#orders")).to_contain_text("no go: drones 1, 2")
        page.click("#takeoff")
        page.get_by_label("Override battery").check()
        page.click("#confirm")
        expect(page.locator("#airborne")).to_have_text("2 of 2")
        assert [command[2] for _, command in server.orders("takeoff")] == [[], ["battery"]]


def test_viewers_handover_and_a_lost_connection(tmp_path, visit, monkeypatch):
    monkeypatch.setattr("groundstation.control.LAPSE", 600)
    with served(world := Recorded(tmp_path, stock(2)).airborne(), speed=1) as server:
        server.do(lambda: world.desk.operate(requests.Identify(), OPERATOR))
        viewer = visit(server.viewer_url)
        expect(viewer.locator("#operator")).to_have_text(f"Watching · {OPERATOR} is in control")
        expect(viewer.locator("#land")).to_be_hidden()
        viewer.close()

        page = visit(server.url)
        page.set_viewport_size({"width": 768, "height": 1024})
        expect(page.locator("#land")).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#refusal")).to_contain_text("is operating")
        page.get_by_role("button", name="Take over…").click()
        page.click("#confirm")
        expect(page.locator("#operator")).to_have_text("You are in control")

        server.stop()
        try:
            expect(page.locator("#lost")).to_contain_text("NO CONNECTION")
            expect(page.locator("#drones tr.old")).to_have_count(2)
        finally:
            server.start()
        expect(page.locator("#lost")).to_be_hidden()
        expect(page.locator("#drones tr.old")).to_have_count(0)


def test_review_plays_a_recording_without_a_fleet(tmp_path, visit):
    command = [sys.executable, "-m", "groundstation.cli", "review", flown(tmp_path)[0], "--headless"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as review:
        try:
            page = visit(re.search(r"http\S+", review.stderr.readline())[0])
            expect(page.locator("#airborne")).to_have_text("0 of 3")
            page.fill("#slider", "12")
            expect(page.locator("#airborne")).to_have_text("3 of 3")
            expect(page.locator("#hold")).to_be_hidden()
        finally:
            review.terminate()


def test_a_drone_that_does_not_cooperate_raises_an_alert_until_it_is_forgiven(tmp_path, visit):
    with served(world := Recorded(tmp_path, stock(2)).airborne(), speed=3) as server:
        page = visit(server.url)
        server.do(lambda: world.corrupt(1, "drift"))
        expect(page.locator("#alerts")).to_contain_text("Not cooperating, drifting: drone 2")
        expect(page.locator("#drones tr").last).to_contain_text("drifting, seen by drone 1")
        server.do(lambda: world.corrupt(1, None))
        expect(page.locator("#alerts")).not_to_contain_text("Not cooperating")
