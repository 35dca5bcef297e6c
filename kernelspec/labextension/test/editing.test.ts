import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { after, afterEach, before, describe, it } from 'node:test';

import { Lab, makeWaitLoop, waitUntilEqual, type Tab } from './lab.js';

const makeTest = (name: string, condition: string) => `func Test${name}(t *testing.T) { assert(${condition}) }`;

let lab: Lab;
let tab: Tab;

// The tests share one page, because it is slow to load.
before(async () => {
  lab = await Lab.start();
  lab.writeNotebook('empty.ipynb', { empty: '' });
  tab = await lab.openNotebook('empty.ipynb');
});
after(() => lab.stop());

/** Opens a notebook with these cells and test files by cell id, and runs it. */
async function openAndRun(name: string, sources: Record<string, string>, tests: Record<string, string> = {}): Promise<void> {
  lab.writeNotebook(`${name}/book.ipynb`, sources);
  Object.entries(tests).forEach(([id, text]) => lab.writeFile(`${name}/_tests/book/${id}_test.go`, text));
  await tab.switchNotebook(`${name}/book.ipynb`);
  await tab.executeCommand('notebook:run-all-cells');
}

async function runTests(index: number): Promise<void> {
  await tab.selectCell(index);
  await tab.executeCommand('testcell:run');
}

describe('JupyterLab', () => {
  afterEach(() => assert.deepEqual(tab.errors.splice(0), []));

  it('keeps the output badge and the flask in agreement after a reload and a restart', async () => {
    await openAndRun('agree', { x: 'x := 1' }, { x: makeTest('X', 'x == 1') });
    await tab.expectBadges('passed');
    await tab.reload();
    await tab.openPanel(0);
    await tab.replaceText(tab.getTestEditor(0), makeTest('X', 'x == 2'));
    await runTests(0);
    await tab.expectBadges('failed');
    await tab.page.evaluate(() => window.getNotebook().context.save());
    assert.doesNotMatch(lab.readFile('agree/book.ipynb') ?? '✓', /✓/);

    await tab.page.evaluate(() => window.getNotebook().sessionContext.restartKernel());
    await tab.replaceText(tab.getTestEditor(0), makeTest('X', 'x > 0'));
    await runTests(0);
    await tab.expectBadges('passed');
    await tab.replaceText(tab.getTestEditor(0), '');
    await tab.expectBadges('none');
  });

  it('invalidates a result when its input is saved in the file editor', async () => {
    lab.writeFile('input/data.csv', 'a');
    await openAndRun('input', { read: 'data, _ := os.ReadFile("data.csv")' }, { read: makeTest('Data', 'len(data) == 1') });
    await tab.expectBadges('passed');
    await tab.executeCommand('docmanager:open', { path: 'input/data.csv', factory: 'Editor' });
    await tab.appendText(tab.page.locator('.jp-FileEditor .cm-content'), 'b');
    await tab.executeCommand('docmanager:save');
    await tab.executeCommand('docmanager:open', { path: 'input/book.ipynb' });
    await tab.expectBadges('stale');
  });

  it('invalidates a result when a cell above is edited, inserted or moved', async () => {
    const sources = { x: 'x := 1', y: 'y := 1', check: makeTest('X', 'x == 1'), last: '' };
    await openAndRun('above', sources);
    await tab.expectBadges('none', 'none', 'passed');
    await tab.replaceText(tab.getCodeEditor(1), 'x = 2');
    await tab.expectBadges('none', 'none', 'stale');
    await tab.replaceText(tab.getCodeEditor(1), 'y := 1');
    await tab.expectBadges('none', 'none', 'passed');

    await tab.executeCommand('notebook:insert-cell-below');
    await tab.replaceText(tab.getCodeEditor(2), 'x++');
    await tab.expectBadges('none', 'none', 'none', 'stale');
    await tab.executeCommand('notebook:delete-cell');
    await tab.expectBadges('none', 'none', 'passed');

    await tab.page.evaluate(() => window.getNotebook().content.moveCell(0, 2));
    await tab.expectBadges('none', 'stale', 'none');
    await tab.page.evaluate(() => window.getNotebook().content.moveCell(2, 0));
    await tab.expectBadges('none', 'none', 'passed');

    // While the kernel is busy.
    await tab.replaceText(tab.getCodeEditor(3), `os.WriteFile("started", nil, 0o600)\n${makeWaitLoop('go')}`);
    await tab.page.keyboard.press('Shift+Enter');
    await waitUntilEqual(() => lab.readFile('above/started'), '');
    await tab.replaceText(tab.getCodeEditor(1), 'x = 3');
    await tab.expectBadges('none', 'none', 'stale');
    await tab.replaceText(tab.getCodeEditor(4), '%tests');
    await tab.page.keyboard.press('Control+Enter');
    lab.writeFile('above/go', '');
    assert.match(await tab.getCell(4).locator('.testcell-badge summary').innerText(), /✓ 1\/1 · stale/);
    await tab.expectBadges('none', 'none', 'stale');
  });

  it('shows the result of a testcell, and links the cells that a message names', async () => {
    await openAndRun('testcell', { x: 'x := 1', check: `%%testcell\n${makeTest('X', 'x == 1')}`, plain: '%%testcell\nassert(x == 1)' });
    await tab.expectBadges('none', 'passed');
    await tab.replaceText(tab.getCodeEditor(0), 'x := 2');
    await runTests(1);
    await tab.expectBadges('none', 'failed');

    const prompt = await tab.getCell(0).locator('.jp-InputPrompt').innerText();
    await tab.getPanel(1).getByRole('button', { name: `In${prompt.replace(':', '')}` }).click();
    await waitUntilEqual(() => tab.getActiveIndex(), 0);
    await tab.getCell(1).locator('.testcell-badge').getByRole('button', { name: 'In[' }).first().click();
    await waitUntilEqual(() => tab.getActiveIndex(), 1);

    await tab.expectStates('none', 'failed', 'stale');
    await runTests(2);
    await tab.expectStates('none', 'failed', 'failed');
  });

  it('keeps tests and results with a notebook that is copied or renamed', async () => {
    const test = makeTest('X', 'x == 1');
    await openAndRun('follow', { x: 'x := 1' }, { x: test });
    await tab.expectBadges('passed');
    const expectTests = async (directory: string, name: string) => {
      await tab.switchNotebook(`${directory}/${name}.ipynb`);
      await tab.expectBadges('passed');
      assert.equal(lab.readFile(`${directory}/_tests/${name}/x_test.go`), test);
      await tab.page.evaluate(() => window.getNotebook().context.save());
      await tab.closeDocuments();
    };

    await tab.page.evaluate(() => window.getNotebook().context.save());

    // Save As, to another directory.
    lab.writeFile('elsewhere/file', '');
    const saved = tab.page.evaluate(() => window.getNotebook().context.saveAs());
    await tab.page.locator('.jp-Dialog input').fill('elsewhere/saved.ipynb');
    await tab.page.locator('.jp-Dialog .jp-mod-accept').click();
    await saved;
    await expectTests('elsewhere', 'saved');
    assert.equal(lab.readFile('follow/_tests/book/x_test.go'), test);

    await tab.page.evaluate(() => window.jupyterapp.serviceManager.contents.copy('follow/book.ipynb', 'follow'));
    await expectTests('follow', 'book-Copy1');
    await tab.page.evaluate(() => window.jupyterapp.serviceManager.contents.rename('elsewhere/saved.ipynb', 'follow/closed.ipynb'));
    await expectTests('follow', 'closed');
    assert.equal(lab.readFile('elsewhere/_tests/saved/x_test.go'), undefined);
    renameSync(lab.resolvePath('follow/closed.ipynb'), lab.resolvePath('follow/moved.ipynb'));
    await expectTests('follow', 'moved');

    // A rename while the notebook is open and has no kernel.
    await tab.switchNotebook('follow/moved.ipynb');
    await tab.changeKernel(null);
    await tab.page.evaluate(() => window.getNotebook().context.rename('idle.ipynb'));
    await expectTests('follow', 'idle');
  });

  it('keeps tests with cells that are duplicated, merged, split or pasted', async () => {
    const testA = makeTest('A', 'a == 1');
    const testB = makeTest('B', 'b == 2');
    const expectTestFile = (directory: string, index: number, text: string | undefined) =>
      waitUntilEqual(async () => lab.readFile(`cells/_tests/${directory}/${await tab.getCellId(index)}_test.go`), text);
    await openAndRun('cells', { a: 'a := 1', b: 'b := 2', c: 'c := 3' }, { a: testA, b: testB });
    await tab.expectBadges('passed', 'passed', 'none');

    // An undone deletion, and a cut and paste.
    await tab.selectCell(1);
    await tab.executeCommand('notebook:delete-cell');
    await tab.executeCommand('notebook:undo-cell-action');
    await tab.selectCell(0);
    await tab.executeCommand('notebook:cut-cell');
    await tab.executeCommand('notebook:paste-cell-above');
    await tab.selectCell(2);
    await tab.executeCommand('notebook:run-cell');
    await tab.waitForIdle();
    await tab.expectBadges('passed', 'passed', 'none');

    await tab.selectCell(1);
    await tab.executeCommand('notebook:duplicate-below');
    await expectTestFile('book', 2, testB);
    await tab.expectBadges('passed', 'passed', 'unrun', 'none');
    await tab.executeCommand('notebook:delete-cell');

    await tab.selectCell(0);
    await tab.executeCommand('notebook:merge-cell-below');
    await expectTestFile('book', 0, `${testA}\n\n${testB}`);
    await tab.executeCommand('notebook:run-cell');
    await tab.expectBadges('passed', 'none');
    await waitUntilEqual(() => tab.getBadge(0).innerText(), '✓ 2/2');

    await tab.appendText(tab.getCodeEditor(0), '\nprintln()');
    await tab.page.keyboard.press('Home');
    await tab.executeCommand('notebook:split-cell-at-cursor');
    await expectTestFile('book', 0, `${testA}\n\n${testB}`);
    await expectTestFile('book', 1, undefined);
    await tab.expectBadges('unrun', 'none', 'none');

    await tab.selectCell(0);
    await tab.executeCommand('notebook:cut-cell');
    lab.writeNotebook('cells/other.ipynb', { first: '' });
    await tab.switchNotebook('cells/other.ipynb');
    await tab.executeCommand('notebook:paste-cell-below');
    await expectTestFile('other', 1, `${testA}\n\n${testB}`);
    await runTests(1);
    await tab.expectBadges('none', 'passed');
  });

  it('completes and dedents in the test editor, which is wide in a narrow window', async () => {
    await openAndRun('editor', { total: 'grandTotal := 1\ngrandMean := 2' });
    await tab.openPanel(0);
    await tab.page.keyboard.type('grand');
    await tab.page.keyboard.press('Tab');
    await tab.page.locator('.jp-Completer-item', { hasText: 'grandTotal' }).waitFor();
    await tab.page.keyboard.press('Enter');
    await waitUntilEqual(() => lab.readFile('editor/_tests/book/total_test.go'), 'grandMean');
    await tab.replaceText(tab.getTestEditor(0), '\t\tx');
    await tab.page.keyboard.press('Shift+Tab');
    await waitUntilEqual(() => lab.readFile('editor/_tests/book/total_test.go'), '\tx');

    await tab.page.setViewportSize({ width: 600, height: 900 });
    const getWidth = async (selector: string) => (await tab.getCell(0).locator(selector).boundingBox())?.width ?? NaN;
    await waitUntilEqual(async () => (await getWidth('.testcell-editor')) >= (await getWidth('.jp-InputArea-editor')), true);
    await tab.page.setViewportSize({ width: 1200, height: 900 });
  });

  it('formats a cell, and underlines its type errors', async () => {
    await openAndRun('format', { x: 'x := 1', draft: '%%testcell\nfunc f( ){ }\ny:=x' });
    await tab.selectCell(1);
    await tab.executeCommand('testcell:format');
    await waitUntilEqual(() => tab.getCodeEditor(1).innerText(), '%%testcell\nfunc f() {}\ny := x');
    const underline = tab.getCell(1).locator('.testcell-diagnostic');
    await tab.replaceText(tab.getCodeEditor(1), 'fmt.Println("é", x, missing)');
    await waitUntilEqual(() => underline.allInnerTexts(), ['missing']);
    assert.match((await underline.getAttribute('title')) ?? '', /undefined: missing/);
    await tab.replaceText(tab.getCodeEditor(0), 'missing := 1');
    await tab.page.keyboard.press('Control+Enter');
    await waitUntilEqual(() => underline.count(), 0);
  });

  it('undoes the last execution', async () => {
    await openAndRun('undo', { x: 'x := 1', check: makeTest('X', 'x > 0'), write: 'x = 0' });
    await tab.expectBadges('none', 'stale');
    await tab.executeCommand('testcell:undo-execution');
    await tab.page.getByText('Undid In[3]').first().waitFor();
    await runTests(1);
    await tab.expectBadges('none', 'passed');
  });

  it('marks, counts and runs stale cells, and shows their new outputs', async () => {
    await openAndRun('stale', { x: 'x := 1', y: 'y := x * 10\nfmt.Println("y is", y)\ny', check: makeTest('Y', 'y < 30'), last: '' });
    const toolbar = tab.page.getByRole('group', { name: 'Cell status' });
    const expectOutput = (y: number) =>
      waitUntilEqual(async () => (await tab.getCell(1).locator('.jp-OutputArea-output').allInnerTexts()).map(text => text.trim()), [`y is ${y}`, `${y}`]);
    const expectMarks = (...expected: number[]) =>
      waitUntilEqual(() => Promise.all(expected.map((_, index) => tab.getCell(index).getByRole('img', { name: /^Stale: / }).count())), expected);
    await tab.expectBadges('none', 'none', 'passed');
    await expectMarks(0, 0, 0);

    await tab.replaceText(tab.getCodeEditor(0), 'x := 2');
    await tab.page.keyboard.press('Control+Enter');
    await expectMarks(0, 1, 1);
    await toolbar.getByRole('button', { name: '2 stale' }).click();
    await waitUntilEqual(() => tab.getActiveIndex(), 1);
    await toolbar.getByRole('button', { name: 'Run stale cells' }).click();
    await expectOutput(20);
    await expectMarks(0, 0, 0);
    await tab.expectBadges('none', 'none', 'passed');

    await tab.replaceText(tab.getCodeEditor(0), 'x := 0');
    await tab.replaceText(tab.getCodeEditor(3), '%stale run');
    await tab.page.keyboard.press('Control+Enter');
    await expectOutput(0);

    await tab.replaceText(tab.getCodeEditor(3), 'display.Text(fmt.Sprint("x is\\n", x))');
    await tab.page.keyboard.press('Control+Enter');
    await toolbar.getByRole('switch', { name: 'Reactive' }).check();
    await tab.replaceText(tab.getCodeEditor(0), 'x := 3');
    await tab.page.keyboard.press('Control+Enter');
    await expectOutput(30);
    await waitUntilEqual(() => tab.getCell(3).locator('.jp-OutputArea-output').allInnerTexts(), ['x is\n3']);
    // Only the test reads y, so it runs again without its cell.
    await tab.expectBadges('none', 'none', 'failed');
    await expectMarks(0, 0, 0);
    await toolbar.getByRole('button', { name: '1 failing' }).click();
    await waitUntilEqual(() => tab.getActiveIndex(), 2);
  });
});

describe('long output', () => {
  it('shows the end of an endless print loop, and its interrupt', async () => {
    await openAndRun('flood', { loop: '' });
    await tab.replaceText(tab.getCodeEditor(0), 'for i := 0; ; i++ { fmt.Println("line", i) }');
    await tab.page.keyboard.press('Control+Enter');
    await tab.getCell(0).getByText('these are the last').waitFor();
    await tab.executeCommand('notebook:interrupt-kernel');
    await tab.waitForIdle();
    const texts = await tab.getCell(0).locator('.jp-OutputArea-output').allTextContents();
    assert.equal(texts.length, 3);
    assert.match(texts[2] ?? '', /interrupted/i);
  });
});
