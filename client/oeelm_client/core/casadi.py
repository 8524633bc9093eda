"""CasADi, which is an extra. Import this module only where it is needed."""

try:
    import casadi as ca
except ImportError as error:
    raise ImportError(
        "this needs CasADi: install the extra `casadi`, as in pip install 'oeelm[casadi]' or"
        " pip install 'oeelm-client[casadi]'"
    ) from error

__all__ = ["ca"]
