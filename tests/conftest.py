import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real media and annotations, which belong to others and are not in the repository."""
    folder = os.environ.get("SDMVSUM_TEST_DATA")
    if not folder:
        pytest.skip("SDMVSUM_TEST_DATA does not name a folder of real media and annotations")
    return Path(folder)
