"""Which way a copy goes."""
import itertools

import pytest
from ssh_broker.synchronize.decision import (
    Choice, Situation, Way, asks_rules, may_see_password, names_a_host, read_choice, ways,
)

AUTO, CARRY, DIRECT = Choice.AUTO, Choice.CARRY, Choice.DIRECT
EVERY_SITUATION = [Situation(*facts) for facts in itertools.product(Choice, *[(False, True)] * 4)]


@pytest.mark.parametrize(
    "situation, expected",
    [
        (Situation(AUTO), [Way.OWN_SSH, Way.LINKED]),
        (Situation(AUTO, has_password=True), [Way.LINKED, Way.OWN_SSH]),
        (Situation(AUTO, is_ruled=True), [Way.LINKED, Way.OWN_SSH]),
        (Situation(AUTO, multiplexes=True), [Way.OWN_SSH]),
        (Situation(CARRY), [Way.CARRIED]),
        (Situation(CARRY, has_password=True), [Way.CARRIED]),
        (Situation(DIRECT), [Way.DIRECT]),
        (Situation(DIRECT, has_password=True, is_ruled=True), [Way.DIRECT]),
        (Situation(AUTO, names_a_host=False, has_password=True), [Way.WITHIN_SOURCE]),
        (Situation(CARRY, names_a_host=False), [Way.WITHIN_SOURCE]),
        (Situation(AUTO, runs_on_controller=True, has_password=True), [Way.FROM_CONTROLLER]),
        (Situation(CARRY, runs_on_controller=True), [Way.FROM_CONTROLLER]),
    ],
)
def test_the_ways_in_order(situation, expected):
    assert ways(situation) == expected


def test_only_a_named_choice_lets_a_password_leave_the_controller():
    for situation in EVERY_SITUATION:
        if not situation.runs_on_controller and situation.choice is not DIRECT:
            assert not may_see_password(situation.choice, situation.runs_on_controller)
            assert Way.DIRECT not in ways(situation) and Way.FROM_CONTROLLER not in ways(situation)
    assert may_see_password(DIRECT, False) and may_see_password(CARRY, True) and not may_see_password(None, False)


def test_rules_are_asked_about_only_where_they_count():
    asking = {situation._replace(is_ruled=False) for situation in EVERY_SITUATION if asks_rules(situation)}
    assert asking == {Situation(AUTO)}


@pytest.mark.parametrize(
    "value, expected",
    [(None, AUTO), ("", AUTO), (" Carry\n", CARRY), ("DIRECT", DIRECT), ("yes", None), (True, None), (False, None)],
)
def test_a_choice_as_people_type_it(value, expected):
    assert read_choice(value, is_fact=False) is expected
    assert read_choice(value, is_fact=True) is CARRY


@pytest.mark.parametrize("path", ["web:app", "me@web:/srv", "[me@::1]:/srv", "web::module", "rsync://web/x", "03:00"])
def test_a_path_that_names_a_host(path):
    assert names_a_host(path)


@pytest.mark.parametrize("path", ["/srv/backup-03:00", "./a:b", "~/a:b", "me@/srv/a:b", "plain", ""])
def test_a_path_that_names_no_host(path):
    assert not names_a_host(path)
