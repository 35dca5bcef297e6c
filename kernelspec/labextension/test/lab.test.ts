import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { after, before, describe, it } from 'node:test';

import { makeWaitLoop, waitUntilEqual, Lab, type Tab } from './lab.js';

const makeTotalTest = (expected: number) =>
  `func TestTotal(t *testing.T) { if total != ${expected} { t.Errorf("got %d", total) } }`;

const RACE_BUILD_TIMEOUT_MS = 900_000;

let lab: Lab;
let tab: Tab;

// The tests of one notebook run in order and share state, because a page and a kernel are slow to start.
function registerTabCleanup(): void {
  after(() => tab.close());
}

async function runTests(index: number): Promise<void> {
  await tab.getPanel(index).getByRole('button', { name: 'Run tests' }).click();
}

before(async () => {
  lab = await Lab.start();
});
after(() => lab.stop());

describe('a failing testify test', () => {
  before(async () => {
    lab.writeNotebook('testify/sum.ipynb', { sum: 'sum := 1 + 2' });
    lab.writeFile(
      'testify/_tests/sum/sum_test.go',
      'func TestSum(t *testing.T) {\n\tt.Log("before")\n\tassert.Equal(t, 4, sum)\n\tt.Log("after")\n}\n'
    );
    tab = await lab.openNotebook('testify/sum.ipynb');
  });
  registerTabCleanup();

  it('shows its line and message, without control characters', async () => {
    await tab.openPanel(0);
    await runTests(0);
    await tab.expectStates('failed');
    const text = await tab.getPanel(0).getByRole('group').innerText();
    assert.match(text, /TestSum\sline 3[^]*Not equal[^]*expected: 4[^]*actual {2}: 3/);
    assert.doesNotMatch(text, /[^\P{Cc}\t\n]/u);
  });
});

describe('a racy test', () => {
  before(async () => {
    lab.writeNotebook('race/count.ipynb', { count: 'count := 0' });
    lab.writeFile(
      'race/_tests/count/count_test.go',
      'func TestCount(t *testing.T) {\n\tgo func() { count++ }()\n\ttime.Sleep(10 * time.Millisecond)\n\tt.Log(count)\n}\n'
    );
    tab = await lab.openNotebook('race/count.ipynb');
  });
  registerTabCleanup();

  it('fails only with the race detector', async () => {
    await tab.openPanel(0);
    await runTests(0);
    await tab.expectStates('passed');
    await tab.getPanel(0).getByRole('checkbox', { name: 'Race detector' }).check();
    await runTests(0);
    const results = tab.getPanel(0).getByRole('group');
    await results.getByText('DATA RACE').first().waitFor({ timeout: RACE_BUILD_TIMEOUT_MS });
    await tab.expectStates('failed');
    assert.match(await results.innerText(), /count_test\.go:2[^]*count\+\+/);
    assert.match(await tab.getPanel(0).getByRole('status').innerText(), /1 failed, with the race detector/);
  });
});

describe('a Go notebook', () => {
  let file = 'work/_tests/sales/total_test.go';

  before(async () => {
    lab.writeNotebook('work/sales.ipynb', {
      prices: 'prices := []int{1, 2}',
      total: 'total := prices[0] + prices[1]',
      inline: 'func inline_test() { assert(1 < 2) }'
    });
    tab = await lab.openNotebook('work/sales.ipynb');
  });
  registerTabCleanup();

  it('adds a test button to each code cell', () => tab.expectStates('none', 'none', 'none'));

  it('saves what is typed to the test file', async () => {
    await tab.openPanel(1);
    assert.equal(await tab.getBadge(1).getAttribute('aria-expanded'), 'true');
    await tab.page.keyboard.type(makeTotalTest(3)); // its letters are also the notebook's shortcuts
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(3));
    await tab.expectStates('none', 'unrun', 'none');
    assert.equal(await tab.getTestEditor(1).getAttribute('data-language'), 'go');
  });

  it('runs the tests on Shift-Enter, and not the cell', async () => {
    await tab.page.keyboard.press('Shift+Enter');
    await tab.expectStates('none', 'passed', 'none');
    await waitUntilEqual(() => tab.getBadge(1).innerText(), '✓ 1/1');
    assert.match(await tab.getPanel(1).innerText(), /Ran In\[1\] first[^]*✓\sTestTotal\sline 1/);
    await waitUntilEqual(() => tab.getCell(1).locator('.jp-InputPrompt').innerText(), '[2]:');
    assert.equal(lab.readFile(file), makeTotalTest(3));
  });

  it('becomes stale on the first keystroke in the cell, and current when the edit is reverted', async () => {
    await tab.appendText(tab.getCodeEditor(1), '+');
    assert.equal(await tab.getState(1), 'stale');
    await tab.page.keyboard.press('Backspace');
    await tab.expectStates('none', 'passed', 'none');
  });

  it('becomes stale when a cell above is edited', async () => {
    await tab.replaceText(tab.getCodeEditor(0), 'prices := []int{1, 5}');
    await tab.expectStates('none', 'stale', 'none');
    await tab.replaceText(tab.getCodeEditor(0), 'prices := []int{1, 2}');
    await tab.expectStates('none', 'passed', 'none');
  });

  it('becomes stale on the first keystroke in the test editor, and supports undo there', async () => {
    await tab.appendText(tab.getTestEditor(1), 'x');
    assert.equal(await tab.getState(1), 'stale');
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(3) + 'x');
    await tab.page.keyboard.press('Control+z');
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(3));
    assert.equal(await tab.getCodeEditor(1).innerText(), 'total := prices[0] + prices[1]');
  });

  it('shows a failure, with its markup escaped', async () => {
    await tab.replaceText(
      tab.getTestEditor(1),
      'func TestMarkup(t *testing.T) {\nt.Run("<b>x</b>", func(t *testing.T) { t.Error("<img src=x>") }) }'
    );
    await runTests(1);
    await tab.expectStates('none', 'failed', 'none');
    assert.match(await tab.getPanel(1).getByRole('group').innerText(), /TestMarkup\/<b>x<\/b>[^]*<img src=x>/);
    assert.equal(await tab.getPanel(1).getByRole('group').locator('b, img').count(), 0);
  });

  it('shows tests that do not compile as errored', async () => {
    await tab.replaceText(tab.getTestEditor(1), 'func TestBroken(t *testing.T) { nowhere() }');
    await runTests(1);
    await tab.expectStates('none', 'errored', 'none');
    assert.match(await tab.getPanel(1).getByRole('group').innerText(), /undefined: nowhere/);
  });

  it('shows a run, and keeps an edit that is made during it', async () => {
    await tab.replaceText(
      tab.getTestEditor(1),
      `func TestSlow(t *testing.T) { os.WriteFile("started", nil, 0o600); ${makeWaitLoop('go')} }`
    );
    await runTests(1);
    await waitUntilEqual(() => lab.readFile('work/started'), '');
    assert.equal(await tab.getState(1), 'running');
    await tab.replaceText(tab.getTestEditor(1), makeTotalTest(3));
    lab.writeFile('work/go', '');
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(3));
    await tab.expectStates('none', 'stale', 'none');
  });

  it('updates when the cells are executed', async () => {
    await tab.executeCommand('notebook:run-all-cells');
    await tab.expectStates('none', 'passed', 'passed');
  });

  it("grays the output's badge while the cell is stale", async () => {
    const badge = tab.getCell(2).locator('.testcell-badge');
    const filter = () => badge.evaluate(node => getComputedStyle(node).filter);
    await waitUntilEqual(filter, 'none');
    await tab.replaceText(tab.getCodeEditor(2), 'func inline_test() { assert(1 < 3) }');
    await waitUntilEqual(filter, 'grayscale(1)');
  });

  it('restores the states after a reload', async () => {
    await tab.reload();
    await tab.expectStates('none', 'passed', 'stale');
  });

  it('restores the states from the stored results after a restart', async () => {
    await tab.page.evaluate(() => window.getNotebook().sessionContext.restartKernel());
    await tab.replaceText(tab.getCodeEditor(2), 'func inline_test() { assert(1 < 2) }'); // only the new kernel can report that this result is current
    await tab.expectStates('none', 'passed', 'passed');
    await tab.reload();
    await tab.expectStates('none', 'passed', 'passed');
  });

  it('works from the keyboard', async () => {
    await tab.getCodeEditor(1).click();
    await tab.page.keyboard.press('Escape');
    await tab.page.keyboard.press('t');
    await waitUntilEqual(() => tab.getTestEditor(1).innerText(), makeTotalTest(3));
    await tab.page.keyboard.press('Escape');
    await tab.page.keyboard.press('t');
    await tab.getPanel(1).waitFor({ state: 'detached' });
    await tab.page.keyboard.press('Enter'); // the test button has the focus
    await tab.getPanel(1).waitFor();
  });

  it('tracks a cell that is moved, converted or deleted', async () => {
    await tab.executeCommand('notebook:move-cell-down');
    await waitUntilEqual(() => tab.getTestEditor(2).innerText(), makeTotalTest(3));
    await tab.expectStates('none', 'passed', 'passed');
    await tab.executeCommand('notebook:move-cell-up');

    await tab.executeCommand('notebook:change-cell-to-markdown');
    await waitUntilEqual(() => tab.getBadge(1).count(), 0);
    await tab.executeCommand('notebook:change-cell-to-code');
    await tab.expectStates('none', 'passed', 'passed');

    await tab.appendText(tab.getTestEditor(1), '//');
    await tab.executeCommand('notebook:delete-cell');
    await tab.waitForIdle();
    await tab.executeCommand('notebook:undo-cell-action');
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(3) + '//');
    await tab.expectStates('none', 'passed', 'passed');
  });

  it('saves the tests of a cell that is not saved itself', async () => {
    await tab.getCodeEditor(2).click();
    await tab.executeCommand('notebook:insert-cell-below');
    await tab.openPanel(3);
    await tab.page.keyboard.insertText(makeTotalTest(4));
    await tab.page.keyboard.press('Shift+Enter');
    await tab.expectStates('none', 'passed', 'passed', 'failed');
    await tab.replaceText(tab.getTestEditor(3), '');
    await tab.expectStates('none', 'passed', 'passed', 'none');
  });

  it('loads an external change of the file, and prompts before overwriting one', async () => {
    lab.writeFile(file, makeTotalTest(5));
    await tab.getTestEditor(1).click();
    await waitUntilEqual(() => tab.getTestEditor(1).innerText(), makeTotalTest(5));
    for (const [choice, externalTotal, expected] of [
      ['Use the file', 6, 6],
      ['Keep my edits', 7, 3]
    ] as const) {
      await tab.getTestEditor(1).click();
      await tab.waitForIdle();
      lab.writeFile(file, makeTotalTest(externalTotal));
      await tab.replaceText(tab.getTestEditor(1), makeTotalTest(3));
      await tab.expectStates('none', 'unsaved');
      assert.equal(lab.readFile(file), makeTotalTest(externalTotal));
      await tab.getPanel(1).getByRole('button', { name: choice }).click();
      await waitUntilEqual(
        async () => [lab.readFile(file), await tab.getTestEditor(1).innerText()],
        [makeTotalTest(expected), makeTotalTest(expected)]
      );
      await tab.getPanel(1).getByText('not saved').first().waitFor({ state: 'hidden' });
    }
  });

  it('moves the test files on a rename', async () => {
    await tab.page.evaluate(() => window.getNotebook().context.rename('income.ipynb'));
    file = 'work/_tests/income/total_test.go';
    await tab.getPanel(1).getByText('_tests/income/total_test.go').first().waitFor();
    assert.equal(lab.readFile(file), makeTotalTest(3));
    await runTests(1);
    await tab.expectStates('none', 'passed');
  });

  it('moves the test files on a rename without a kernel', async () => {
    await tab.changeKernel(null);
    await tab.page.evaluate(() => window.getNotebook().context.rename('sums.ipynb'));
    await tab.changeKernel('go-testcell');
    file = 'work/_tests/sums/total_test.go';
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(3));
  });

  it('keeps edits that cannot be saved across a reload, and reports the error', async () => {
    await tab.changeKernel(null);
    await tab.replaceText(tab.getTestEditor(1), makeTotalTest(8));
    await tab.expectStates('none', 'unsaved');
    assert.match(await tab.getPanel(1).getByRole('alert').innerText(), /Not saved: the Go kernel is not connected/);
    assert.equal(lab.readFile(file), makeTotalTest(3));
    await tab.reload();
    await waitUntilEqual(() => lab.readFile(file), makeTotalTest(8));
  });

  it('names the cause when the file cannot be written', async () => {
    await tab.openPanel(0);
    rmSync(lab.resolvePath('work/_tests'), { recursive: true });
    lab.writeFile('work/_tests', 'a file where the directory should be');
    await tab.replaceText(tab.getTestEditor(0), makeTotalTest(9));
    await tab.expectStates('unsaved');
    assert.match(await tab.getPanel(0).getByRole('alert').innerText(), /Not saved: .*_tests/);
    rmSync(lab.resolvePath('work/_tests'));
    await tab.getTestEditor(0).blur();
    await waitUntilEqual(() => lab.readFile('work/_tests/sums/prices_test.go'), makeTotalTest(9));
  });

  it('does nothing with another kernel', async () => {
    const extensionElements = tab.page.locator('.testcell-flask, .testcell-panel');
    await tab.changeKernel('python3');
    await waitUntilEqual(() => extensionElements.count(), 0);
    const sent: string[] = [];
    tab.page.on('websocket', socket => socket.on('framesent', frame => sent.push(frame.payload.toString())));
    await tab.reload();
    await tab.appendText(tab.getCodeEditor(0), '1');
    await tab.waitForIdle();
    assert.equal(await extensionElements.count(), 0);
    assert.ok(sent.some(frame => frame.includes('execute_request')));
    assert.ok(!sent.some(frame => frame.includes('testcell')));

    await tab.changeKernel('go-testcell');
    await tab.expectStates('unrun');
  });
});

describe('a notebook without cell ids', () => {
  registerTabCleanup();

  it('gets cell ids with its first test file', async () => {
    lab.writeNotebook('old.ipynb', { total: 'total := 3' }, 4);
    tab = await lab.openNotebook('old.ipynb');
    await tab.openPanel(0);
    await tab.page.keyboard.insertText(makeTotalTest(3));
    await tab.expectStates('unrun');
    await tab.reload();
    await tab.expectStates('unrun');
  });
});

describe('a windowed notebook of 2,000 cells', () => {
  const scrollTo = (index: number) => tab.page.evaluate(index => window.getNotebook().content.scrollToItem(index), index);

  before(async () => {
    lab.writeNotebook(
      'long.ipynb',
      Object.fromEntries(Array.from({ length: 2000 }, (_, i) => [`c${i}`, `v${i} := ${i}`]))
    );
    lab.writeFile('_tests/long/c1999_test.go', 'func last_test() { assert(v1999 == 1999) }');
    tab = await lab.openNotebook('long.ipynb', { windowingMode: 'full' });
  });
  registerTabCleanup();

  it('keeps badges and panels while cells leave the window', async () => {
    await tab.expectStates('none');
    await tab.openPanel(0);
    await tab.page.keyboard.insertText('// first');
    await scrollTo(1999);
    await waitUntilEqual(() => tab.getState(1999), 'unrun');
    // A real click may scroll the cell out of the window while JupyterLab still estimates the heights.
    await tab.getBadge(1999).dispatchEvent('click');
    await tab.getPanel(1999).getByText('_test.go').first().waitFor();
    await runTests(1999);
    await waitUntilEqual(() => tab.getState(1999), 'passed');
    await scrollTo(0);
    await tab.appendText(tab.getTestEditor(0), ' again');
    await waitUntilEqual(() => lab.readFile('_tests/long/c0_test.go'), '// first again');
  });

  it('updates one badge and sends nothing for a burst of edits', async () => {
    await scrollTo(1999);
    const counts = await tab.page.evaluate(async () => {
      const { content, sessionContext } = window.getNotebook();
      let sent = 0;
      sessionContext.session?.kernel?.anyMessage.connect((_, { direction }) => (sent += Number(direction === 'send')));
      const observer = new MutationObserver(() => undefined);
      content.node
        .querySelectorAll('.testcell-flask')
        .forEach(flask => observer.observe(flask, { attributeFilter: ['aria-label'] }));
      for (let i = 0; i < 50; i++) {
        content.model?.cells.get(1999).sharedModel.updateSource(0, 0, 'v');
      }
      const mutationCount = observer.takeRecords().length;
      await Promise.resolve();
      return { sent, mutationCount };
    });
    assert.deepEqual(counts, { sent: 0, mutationCount: 1 });
  });
});
