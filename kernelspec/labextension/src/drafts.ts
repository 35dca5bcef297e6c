import { PageConfig } from '@jupyterlab/coreutils';

/** The unsaved `text` of a test file, and the `base` file content that was edited. */
export interface Draft {
  text: string;
  base: string;
}

/** Stores one notebook's drafts in localStorage, so that they persist across page reloads and kernel restarts. */
export class DraftStore {
  private keyPrefix: string;

  constructor(notebookPath: string) {
    this.keyPrefix = getKeyPrefix(notebookPath);
  }

  listDrafts(): [cellId: string, draft: Draft][] {
    return Object.entries<string>(localStorage)
      .filter(([key]) => key.startsWith(this.keyPrefix))
      .map(([key, value]) => [key.slice(this.keyPrefix.length), JSON.parse(value) as Draft]);
  }

  /** Returns false if localStorage rejects `draft`, for example because its quota is exceeded. */
  saveDraft(cellId: string, draft: Draft): boolean {
    try {
      localStorage.setItem(this.keyPrefix + cellId, JSON.stringify(draft));
      return true;
    } catch {
      return false;
    }
  }

  deleteDraft(cellId: string): void {
    localStorage.removeItem(this.keyPrefix + cellId);
  }

  renameNotebook(notebookPath: string): void {
    const drafts = this.listDrafts();
    drafts.forEach(([cellId]) => this.deleteDraft(cellId));
    this.keyPrefix = getKeyPrefix(notebookPath);
    drafts.forEach(([cellId, draft]) => this.saveDraft(cellId, draft));
  }
}

// The key includes serverRoot, because servers with different root directories can reuse one origin and
// its storage.
function getKeyPrefix(notebookPath: string): string {
  return JSON.stringify(['testcell-draft', PageConfig.getOption('serverRoot'), notebookPath]);
}
