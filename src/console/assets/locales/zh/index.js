// The console in Chinese. It is loaded only for those who read it.
export { errors } from "./errors.js";
export { findings } from "./findings.js";
export { labels } from "./labels.js";
export { terms } from "./terms.js";
