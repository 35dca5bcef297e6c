/**
 * The edits that the kernel has not checked yet. Each edit increments `version`, and a cell is stale while
 * the version of its last edit exceeds the latest one that the kernel has checked. All operations take
 * constant time, because one runs on every keystroke.
 */
export class EditTracker {
  version = 0;

  private readonly lastEditVersions = new Map<string, number>();
  private checkedVersion = 0;
  private sentVersion = 0;
  private firstEditedIndex = Infinity;
  /** While the kernel is too busy to check edits, the results from this cell index on count as stale. */
  private firstUncheckedIndex = Infinity;

  get hasUnsentEdits(): boolean {
    return this.sentVersion < this.version;
  }

  /** Records a change at `cellIndex`. `editedId` is the cell's id if its source or test file changed. */
  recordEdit(cellIndex = Infinity, editedId?: string): void {
    this.firstEditedIndex = Math.min(this.firstEditedIndex, cellIndex);
    this.version++;
    if (editedId !== undefined) {
      this.lastEditVersions.set(editedId, this.version);
    }
  }

  markSent(): void {
    this.sentVersion = this.version;
  }

  markKernelBusy(): void {
    this.firstUncheckedIndex = this.firstEditedIndex;
  }

  /** Records that the kernel has checked the edits up to `version`. */
  markChecked(version: number): void {
    this.checkedVersion = version;
    if (version === this.version) {
      this.firstUncheckedIndex = Infinity;
      this.firstEditedIndex = Infinity;
    }
  }

  /** Records that the tests of the cell `id` have run with the edits up to `version`. */
  markTested(id: string, version: number): void {
    if ((this.lastEditVersions.get(id) ?? 0) <= version) {
      this.lastEditVersions.delete(id);
    }
  }

  /** Returns the reason that unchecked edits make the result of a cell stale, or the empty string. */
  getStaleReason(id: string, cellIndex: number, isConnected: boolean): string {
    if ((this.lastEditVersions.get(id) ?? 0) > this.checkedVersion) {
      return 'it was edited';
    }
    const isUnchecked = !isConnected || cellIndex >= this.firstUncheckedIndex;
    return this.version > this.checkedVersion && isUnchecked ? 'the notebook was edited' : '';
  }
}
