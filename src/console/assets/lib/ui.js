// Preact, with tagged templates in place of JSX so that nothing needs building.
import htm from "/console/vendor/htm.js";
import { h } from "/console/vendor/preact.js";

export { render } from "/console/vendor/preact.js";
export { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } from "/console/vendor/hooks.js";
export { pieces, t, term } from "./language.js";

/** @typedef {import("/console/vendor/preact.js").ComponentChildren} Children */

export const html = htm.bind(h);
