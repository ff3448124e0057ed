"""The private pool's hosts come and go as the collector sees them."""


def test_a_further_access_point_starts_with_its_master_listed(make_pool):
    pool = make_pool()
    other = pool.add_access_point("ap2")
    pool.start()
    assert other.name in pool.status("-master", "-af", "Machine")


def test_a_removed_worker_leaves_no_ad_even_if_it_withdrew_none(make_pool):
    pool = make_pool()
    worker = pool.workers[0]
    pool.start()
    pool.wait_until(lambda: worker.name in pool.status("-master", "-af", "Machine"), "its master's ad")
    worker.kill()
    pool.remove_worker(worker)
    assert worker.name not in pool.status("-any", "-af", "Machine")
