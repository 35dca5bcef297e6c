import { Widget } from '@lumino/widgets';

import { createButton, createElement, setText } from './dom.js';
import { getHealth } from './health.js';
import type { NotebookTests } from './notebook.js';

/** The toolbar item that counts failing and stale cells. */
export class StatusToolbar extends Widget {
  private readonly failingButton = createButton('', () => this.goToNextCell(this.listFailingCells()));
  private readonly staleButton = createButton('', () => this.goToNextCell(this.listStaleCells()));
  private readonly runButton = createButton('Run stale cells', () => void this.tests.runStaleCells());
  private readonly reactiveSwitch = createElement('input', { type: 'checkbox', role: 'switch' });
  private frameRequest = 0;

  constructor(
    private readonly tests: NotebookTests,
    private readonly goToNextCell: (ids: string[]) => void
  ) {
    super({ node: createElement('div', { class: 'testcell-toolbar', role: 'group', 'aria-label': 'Cell status' }) });
    this.failingButton.title = 'Go to the next cell whose tests fail';
    this.failingButton.dataset.state = 'failed';
    this.staleButton.title = 'Go to the next stale cell';
    this.staleButton.dataset.state = 'stale';
    this.reactiveSwitch.addEventListener('change', () => void tests.setReactive(this.reactiveSwitch.checked));
    const label = createElement('label', { title: 'Run the stale cells after every cell' }, this.reactiveSwitch, 'Reactive');
    this.node.append(this.failingButton, this.staleButton, this.runButton, label);
    tests.changed.connect(this.scheduleRender, this);
    this.render();
  }

  // Rendering visits every cell, so a burst of changes is coalesced.
  private scheduleRender(): void {
    cancelAnimationFrame(this.frameRequest);
    this.frameRequest = requestAnimationFrame(() => this.render());
  }

  private render(): void {
    for (const [button, count, adjective] of [
      [this.failingButton, this.listFailingCells().length, 'failing'],
      [this.staleButton, this.listStaleCells().length, 'stale']
    ] as const) {
      setText(button, `${count} ${adjective}`);
      button.disabled = count === 0;
    }
    this.runButton.disabled = this.staleButton.disabled;
    this.reactiveSwitch.checked = this.tests.isReactive;
  }

  private listFailingCells(): string[] {
    return this.tests.listCellIds().filter(id => ['failed', 'errored'].includes(getHealth(this.tests.getStatus(id)).state));
  }

  private listStaleCells(): string[] {
    return this.tests.listCellIds().filter(id => {
      const status = this.tests.getStatus(id);
      return status.cellStaleReason !== '' || getHealth(status).state === 'stale';
    });
  }
}
