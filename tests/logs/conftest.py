from tests.cli.test_diagnose import diagnose, saved

__all__ = ["diagnose", "saved"]
