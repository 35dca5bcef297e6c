import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';

import { Lab, waitUntilEqual, type Tab } from './lab.js';

const SIGN = 'func sign(n int) int {\n\tif n > 0 {\n\t\treturn 1\n\t}\n\tif n == -12345 {\n\t\tpanic("planted")\n\t}\n\treturn -1\n}';

let lab: Lab;
let tab: Tab;

before(async () => {
  lab = await Lab.start();
  lab.writeNotebook('tools.ipynb', {
    sign: SIGN,
    test: 'func TestSign(t *testing.T) { assert(sign(3) == 1) }',
    fuzz: 'func FuzzSign(f *testing.F) { f.Add(0); f.Fuzz(func(t *testing.T, n int) { sign(n) }) }',
    cover: '%tests run -cover'
  });
  tab = await lab.openNotebook('tools.ipynb');
});
after(() => lab.stop());

const listMarkedLines = async () => (await tab.getCell(0).locator('.testcell-uncovered').allTextContents()).map(line => line.trim());

/** Saves the page in both themes, if LAB_SCREENSHOTS names a directory. */
async function saveScreenshots(name: string): Promise<void> {
  const directory = process.env.LAB_SCREENSHOTS;
  for (const theme of directory ? ['Dark', 'Light'] : []) {
    await tab.executeCommand('apputils:change-theme', { theme: `JupyterLab ${theme}` });
    await tab.page.locator(`body[data-jp-theme-name="JupyterLab ${theme}"]`).waitFor({ state: 'attached' });
    await tab.page.locator('#jupyterlab-splash').waitFor({ state: 'detached' });
    await tab.page.screenshot({ path: join(directory ?? '', `${name}-${theme}.png`) });
  }
}

describe('testing tools', () => {
  it('marks the lines that did not run, until the cell is edited', async () => {
    await tab.executeCommand('notebook:run-all-cells');
    await waitUntilEqual(listMarkedLines, ['panic("planted")']);

    await tab.openPanel(1);
    await tab.getPanel(1).getByRole('button', { name: 'Coverage' }).click();
    await waitUntilEqual(listMarkedLines, ['if n == -12345 {', 'panic("planted")', 'return -1']);
    await tab.getPanel(1).getByText('Coverage: 40.0% of statements').waitFor();
    assert.equal(await tab.getPanel(1).getByRole('button', { name: 'Fuzz' }).count(), 0);
    await saveScreenshots('coverage');

    await tab.appendText(tab.getCodeEditor(0), ' ');
    await waitUntilEqual(listMarkedLines, []);
  });

  it('fuzzes from the panel', async () => {
    await tab.openPanel(2);
    await tab.getPanel(2).getByRole('button', { name: 'Fuzz', exact: true }).click();
    await tab.getPanel(2).getByText('int(-12345)').first().waitFor();
    await waitUntilEqual(() => tab.getState(2), 'failed');
    assert.deepEqual(tab.errors, []);
  });

  it('replaces a badge of the race detector that has no result', async () => {
    lab.writeNotebook('race.ipynb', { test: 'func TestNothing(t *testing.T) {}' });
    const data = { 'text/plain': '✓ 1/1 · race detector', 'text/html': '<details class="testcell-badge"></details>' };
    const outputs = JSON.stringify([{ output_type: 'display_data', data, metadata: {} }]);
    lab.writeFile('race.ipynb', lab.readFile('race.ipynb')?.replace('"outputs":[]', `"outputs":${outputs}`) ?? '');
    await tab.switchNotebook('race.ipynb');
    await tab.getCell(0).getByText('The tests of this cell have no result yet.').waitFor();
  });

  it('keeps the widths of a flame graph in an untrusted notebook', async () => {
    lab.writeNotebook('profile.ipynb', {
      code: 'func fill(n int) []int { return make([]int, n) }\nfunc label(n int) string { return strings.Repeat("x", n) }',
      profile: '%%profile heap\nnumbers := fill(3 << 20)\ntext := label(8 << 20)'
    });
    await tab.switchNotebook('profile.ipynb');
    await tab.executeCommand('notebook:run-all-cells');
    await tab.getCell(1).getByText('Allocated memory').waitFor();
    await tab.page.evaluate(() => window.getNotebook().context.save());

    // The server has not signed a copy with other content.
    lab.writeFile('untrusted.ipynb', lab.readFile('profile.ipynb')?.replace('func fill', 'func  fill') ?? '');
    await tab.switchNotebook('untrusted.ipynb');
    assert.equal(await tab.page.evaluate(() => window.getNotebook().context.model.cells.get(1).trusted), false);
    const getWidth = async (name: string) => (await tab.getCell(1).locator(`[title^="${name} in"]`).boundingBox())?.width ?? 0;
    assert.equal(Math.round((await getWidth('fill')) / (await getWidth('label'))), 3);
    await saveScreenshots('profile');
  });
});
