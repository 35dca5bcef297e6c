// JupyterLab gives a new id to a cell that is merged, split off, duplicated or pasted, and does not record
// its origin. This module infers the origin from the sources, so that test files follow their code.

const MAX_REMEMBERED_SOURCES = 1000;

/** The current text of a cell's test file. It outlives the cell and its notebook. */
interface TestSource {
  text: string;
}

// The test files of all notebooks by the cell's source, in insertion order. It includes earlier sources,
// since a cell can be edited between a copy and a paste.
const testsByCellSource = new Map<string, TestSource>();

/** Tracks the sources and the test files of one notebook's cells. */
export class CellLineage {
  /** Has an entry for each cell id that the notebook has had. */
  private readonly tests = new Map<string, TestSource>();
  private sources = new Map<string, string>();

  getTestSource(id: string): string {
    return this.tests.get(id)?.text ?? '';
  }

  setTestSource(id: string, text: string): void {
    const entry = this.tests.get(id) ?? { text };
    entry.text = text;
    this.tests.set(id, entry);
    const source = this.sources.get(id)?.trim();
    if (text && source) {
      testsByCellSource.delete(source);
      testsByCellSource.set(source, entry);
      const [oldest] = testsByCellSource.keys();
      if (testsByCellSource.size > MAX_REMEMBERED_SOURCES && oldest !== undefined) {
        testsByCellSource.delete(oldest);
      }
    }
  }

  /** Records an edit that is not part of a change of the cell list. */
  setCellSource(id: string, source: string): void {
    this.sources.set(id, source);
  }

  /**
   * Records the `sources` of all cells after one change of the cell list, and returns the new text of each
   * test file that must change.
   */
  applyChange(sources: Map<string, string>): Map<string, string> {
    const previous = this.sources;
    previous.forEach((_, id) => this.setTestSource(id, this.getTestSource(id)));
    this.sources = sources;
    const updates = new Map<string, string>();
    const removed = Array.from(previous).filter(([id, source]) => !sources.has(id) && source.trim() && this.getTestSource(id));
    const newIds = Array.from(sources.keys()).filter(id => !this.tests.has(id));
    const editedIds = Array.from(sources.keys()).filter(id => previous.has(id) && previous.get(id) !== sources.get(id));
    const getSource = (id: string) => sources.get(id)?.trim() ?? '';

    // A merge, or an undone split: the cell contains removed cells.
    for (const id of [...newIds, ...editedIds]) {
      const parts = removed.filter(([, source]) => getSource(id).includes(source.trim()));
      if (parts.length > 0) {
        updates.set(id, concatenateTestFiles([id, ...parts.map(([partId]) => partId)].map(id => this.getTestSource(id))));
      }
    }

    // A duplicate or a paste. The initial cells are neither, and nor are the pieces of a split.
    for (const id of previous.size > 0 && editedIds.length === 0 ? newIds : []) {
      const originals = Array.from(previous).filter(([, source]) => source.trim() !== '' && source.trim() === getSource(id));
      const originalTexts = originals.map(([originalId]) => this.getTestSource(originalId));
      const text = originals.length > 0 ? originalTexts.find(text => text !== '') : testsByCellSource.get(getSource(id))?.text;
      if (text && !updates.has(id)) {
        updates.set(id, text);
      }
    }

    // A split: the last piece keeps the id.
    for (const id of editedIds.filter(id => this.getTestSource(id) && !updates.has(id))) {
      const original = previous.get(id) ?? '';
      const pieces = [...newIds, id].filter(piece => getSource(piece) && original.includes(getSource(piece)));
      const testedNames = listDeclaredNames(original).intersection(listIdentifiers(this.getTestSource(id)));
      const target = pieces.findLast(piece => !listIdentifiers(getSource(piece)).isDisjointFrom(testedNames)) ?? pieces.at(-1);
      if (target !== undefined && target !== id) {
        updates.set(target, this.getTestSource(id));
        updates.set(id, '');
      }
    }
    newIds.forEach(id => this.setTestSource(id, ''));
    return updates;
  }
}

function listIdentifiers(source: string): Set<string> {
  return new Set(source.match(/[\p{L}_][\p{L}\d_]*/gu));
}

/** Approximates the names that `source` declares or assigns at the top level, including methods. */
function listDeclaredNames(source: string): Set<string> {
  const matches = source.matchAll(/^(?:(?:var|const|type|func(?: \(.*?\))?) ([\p{L}\d_]+)|([\p{L}_][\p{L}\d_, ]*):?=)/gmu);
  return listIdentifiers(Array.from(matches, match => match[1] ?? match[2]).join(' '));
}

/** Omits repeated files, and all package clauses but the first file's. */
function concatenateTestFiles(texts: string[]): string {
  const [first = '', ...others] = new Set(texts.filter(text => text !== ''));
  return [first, ...others.map(text => text.replace(/^package \w+\s*$/m, ''))].join('\n\n');
}
