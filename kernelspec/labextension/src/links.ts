import { isCodeCellModel, type ICellModel } from '@jupyterlab/cells';

import { createElement } from './dom.js';

/** A cell that a message names, and the name by which the user can find it now. */
export interface CellReference {
  id: string;
  label: string;
}

/** The parts of a cell's name in a message. */
interface CellName {
  count?: string;
  position?: string;
  id?: string;
}

export type ReferenceResolver = (name: CellName) => CellReference | undefined;

/** `countsByCell` has the kernel's execution counts by cell id, since a name may refer to an earlier run. */
export function findCellReference(
  { count, position, id }: CellName,
  cells: ICellModel[],
  countsByCell: Record<string, number[]>
): CellReference | undefined {
  let cell = cells.find(cell => cell.id === id) ?? cells[Number(position) - 1];
  if (count !== undefined) {
    const [executedId] = Object.entries(countsByCell).find(([, counts]) => counts.includes(Number(count))) ?? [];
    cell = cells.find(cell => (executedId === undefined ? getPrompt(cell) === Number(count) : cell.id === executedId));
  }
  if (!cell) {
    return undefined;
  }
  const prompt = getPrompt(cell);
  return { id: cell.id, label: prompt === null ? `cell ${cells.indexOf(cell) + 1}` : `In[${prompt}]` };
}

function getPrompt(cell: ICellModel): number | null {
  return isCodeCellModel(cell) ? cell.executionCount : null;
}

// Matches In[3], cell 3, cell 3 (ID) and cell ID.
const CELL_NAME_PATTERN = /\bIn\[(?<count>\d+)\]|\bcell (?:(?<position>\d+)\b(?!-)(?: \((?<id>[\w-]+)\))?|(?<name>[\w-]+))/g;

/** Replaces each cell name in the text under `root` with a link whose data-cell-id is the cell's id. */
export function linkCellNames(root: Element, resolve: ReferenceResolver): void {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const textNodes: Text[] = [];
  while (walker.nextNode()) {
    // A pre element holds what a test printed.
    if (!walker.currentNode.parentElement?.closest('button, pre, b, .testcell-name')) {
      textNodes.push(walker.currentNode as Text);
    }
  }
  for (const node of textNodes) {
    for (const match of Array.from(node.data.matchAll(CELL_NAME_PATTERN)).reverse()) {
      const { count, position, id, name } = match.groups ?? {};
      const reference = resolve({ count, position, id: id ?? name });
      if (reference) {
        const nameNode = node.splitText(match.index);
        nameNode.splitText(match[0].length);
        nameNode.replaceWith(
          createElement('button', { type: 'button', class: 'testcell-link', 'data-cell-id': reference.id }, reference.label)
        );
      }
    }
  }
}
