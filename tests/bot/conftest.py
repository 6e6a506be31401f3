import pytest


@pytest.fixture
def chat(telegram):
    return telegram.new_id()


@pytest.fixture
def group(telegram):
    return -telegram.new_id()
