// The one place where text becomes elements. Raw HTML stays text, an image becomes a link, and DOMPurify
// checks what is left against a short list.
import { Marked } from "/console/vendor/marked.js";
import DOMPurify from "/console/vendor/purify.js";
import { html, t, useLayoutEffect, useRef } from "../lib/ui.js";

/** Longer text is shown as it is, since parsing can take quadratic time. */
const MAX_CHARS = 50_000;
const ALLOWED_TAGS = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";

const markdown = new Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image(image) {
      const label = t("[image: {name}]", { name: image.text || image.href });
      return this.link({ ...image, type: "link", tokens: [{ type: "text", raw: label, text: label }] });
    },
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

/** @param {string} text */
function toElements(text) {
  const fragment = DOMPurify.sanitize(markdown.parse(text, { async: false }), {
    ALLOWED_TAGS: ALLOWED_TAGS.split(" "),
    ALLOWED_ATTR: ["href", "align", "start"],
    ADD_URI_SAFE_ATTR: ["align", "start"],
    ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
    ALLOW_DATA_ATTR: false,
    RETURN_DOM_FRAGMENT: true,
  });
  if (!fragment) throw new Error("DOMPurify gave nothing");
  for (const link of fragment.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  return fragment;
}

/** @param {{ text: string }} props */
export function Markdown({ text }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    const plain = Object.assign(document.createElement("p"), { className: "text", textContent: text });
    try {
      box.current?.replaceChildren(text.length > MAX_CHARS ? plain : toElements(text));
    } catch {
      // Thousands of nested quotes overflow the parser's stack.
      box.current?.replaceChildren(plain);
    }
  }, [text]);
  return html`<div class="markdown" ref=${box} />`;
}
