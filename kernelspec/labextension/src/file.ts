import { CodeEditor } from '@jupyterlab/codeeditor';

import type { Draft, DraftStore } from './drafts.js';
import { getErrorMessage, type Source } from './messages.js';

const SAVE_DELAY_MS = 400;

/** The operations that a TestFile requires from its notebook. */
export interface TestFileOwner {
  drafts: DraftStore;
  readFile(): Promise<Source>;
  writeFile(source: string): Promise<Source>;
  notifyChanged(): void;
}

/** The editor model of a cell's test file. It saves automatically, and never overwrites an external change. */
export class TestFile {
  readonly model = new CodeEditor.Model({ mimeType: 'text/x-go' });
  path = '';
  unsaved = false;
  /** Whether the unsaved edits are in the browser's storage. */
  draftStored = false;
  /** The error of the last read or save, or empty. */
  errorMessage = '';
  /** The file's content, if both the file and the editor differ from `baseText`. */
  conflictingText: string | undefined;

  private baseText: string | undefined;
  private settingText = false;
  private saveTimer = 0;
  private syncQueue = Promise.resolve();
  private syncQueued = false;

  constructor(
    private readonly cellId: string,
    private readonly owner: TestFileOwner,
    draft?: Draft
  ) {
    if (draft) {
      this.baseText = draft.base;
      this.unsaved = true;
      this.draftStored = true;
      this.setEditorText(draft.text);
    }
    this.model.sharedModel.changed.connect(this.onEdit, this);
  }

  get loaded(): boolean {
    return this.baseText !== undefined;
  }

  /** Saves any unsaved edits, or else reloads the file. An error is stored in `errorMessage`. */
  sync(): Promise<void> {
    clearTimeout(this.saveTimer);
    if (!this.syncQueued) {
      this.syncQueued = true;
      this.syncQueue = this.syncQueue.then(async () => {
        this.syncQueued = false;
        this.errorMessage = await this.readAndSave().then(() => '', getErrorMessage);
        this.owner.notifyChanged();
      });
    }
    return this.syncQueue;
  }

  resolveConflict(preferredVersion: 'editor' | 'file'): void {
    if (this.conflictingText === undefined) {
      return;
    }
    this.baseText = this.conflictingText;
    if (preferredVersion === 'file') {
      this.model.sharedModel.setSource(this.conflictingText); // as an edit, so that it can be undone
    }
    void this.sync();
  }

  private get text(): string {
    return this.model.sharedModel.getSource();
  }

  private async readAndSave(): Promise<void> {
    const file = await this.owner.readFile();
    const text = this.text;
    const changedExternally = file.source !== this.baseText && file.source !== text;
    this.path = file.path;
    this.conflictingText = changedExternally && this.unsaved ? file.source : undefined;
    if (this.conflictingText !== undefined) {
      throw new Error('the file was modified externally');
    }
    if (changedExternally) {
      this.setEditorText(file.source);
    }
    this.baseText = file.source;
    if (!this.unsaved) {
      return;
    }
    if (text !== file.source) {
      this.baseText = (await this.owner.writeFile(text)).source;
    }
    if (this.text === text) {
      this.unsaved = false;
      this.owner.drafts.deleteDraft(this.cellId);
    } else {
      this.saveDraft();
    }
  }

  private setEditorText(text: string): void {
    this.settingText = true;
    this.model.sharedModel.setSource(text);
    this.model.sharedModel.clearUndoHistory();
    this.settingText = false;
  }

  private saveDraft(): void {
    this.draftStored = this.owner.drafts.saveDraft(this.cellId, { text: this.text, base: this.baseText ?? '' });
  }

  private onEdit(): void {
    if (this.settingText) {
      return;
    }
    this.unsaved = true;
    this.saveDraft();
    clearTimeout(this.saveTimer);
    this.saveTimer = window.setTimeout(() => void this.sync(), SAVE_DELAY_MS);
    this.owner.notifyChanged();
  }
}
