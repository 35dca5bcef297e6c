/** Creates an element. Strings in `children` become text nodes, and are never parsed as markup. */
export function createElement<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Record<string, string> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const node = document.createElement(tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

export function createButton(label: string, action: () => void): HTMLButtonElement {
  const node = createElement('button', { type: 'button', class: 'testcell-button' }, label);
  node.addEventListener('click', action);
  return node;
}

/** Sets the text of `node` only if it differs, so that a screen reader does not repeat it. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) {
    node.textContent = text;
  }
}
