"""Model checkers' formats: DRN, PRISM's explicit files, UMB, and the PRISM language."""
