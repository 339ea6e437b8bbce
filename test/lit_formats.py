"""The test format for CI, where every test must run."""

import lit.formats
import lit.Test


class UnskippableShTest(lit.formats.ShTest):
    def execute(self, test, lit_config):
        result = super().execute(test, lit_config)
        if result.code is lit.Test.UNSUPPORTED:
            return lit.Test.Result(lit.Test.FAIL, f"{result.output}, but MESHIR_NO_SKIPS is set")
        return result
