import pytest

from groundstation.learning.lessons import lessons
from onboard.errors import CoveyError
from tests.support import stock


def test_a_drone_that_is_not_in_the_fleet_is_refused(tmp_path):
    (log := tmp_path / "log.csv").write_text("t,x,vx,set_vx\n0,0,1,1\n1,1,1,1\n")
    with pytest.raises(CoveyError, match=r"there is no drone 9; the fleet has \[1, 2\]"):
        lessons(log, stock(2), [9])
