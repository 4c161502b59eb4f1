// For all JavaScript in the repository. Undefined names are left to tsc, which knows each file's globals.
import js from "@eslint/js";

export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
