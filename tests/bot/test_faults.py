from benchmarks.faults import PARTS, fault_run


def test_nothing_is_lost_or_doubled_while_each_part_is_killed_or_stalled(tmp_path, vision_model):
    report = fault_run(tmp_path, requests=80, kills=1)
    assert report.kept_the_promise, report
    assert set(report.recoveries) == set(PARTS)
    assert report.slow_downloads_with_a_poem, report
    assert (report.poems > 60, report.votes_acknowledged > 10) == (True, True), report
