---@meta
-- Types for the policies that prune weights. docs/weight-pruning.md has the details.

---@class billhook.WeightPolicy
---@field help? string
---@field params? table<string, billhook.Param>
---@field prune? fun(ctx: billhook.WeightContext, p: table<string, any>): billhook.Mask
---@field migrate? fun(state: table, ctx: billhook.WeightContext): table?

---@class billhook.Tensor
---@field name string
---@field shape integer[]
---@field first integer the id of its first weight
---@field size integer
---@field remaining integer

---@class billhook.WeightContext
---@field round integer from 1
---@field rounds integer
---@field size integer the weights, pruned or not
---@field target integer how many are to remain
---@field remaining billhook.Mask
---@field weights billhook.Column missing where pruned
---@field snapshot billhook.Column the rewind point, likewise
---@field columns table<string, billhook.Column> what the host attached, likewise
---@field id billhook.Column 0, 1, 2, ...
---@field tensor billhook.Column each weight's index in `tensors`
---@field tensors billhook.Tensor[]
---@field state table lasts from round to round
---@field share fun(self, fraction: number, count: integer): integer
---@field random fun(self, name?: string): billhook.Column
---@field column fun(self, source?: number|billhook.Mask|fun(id: integer): number?): billhook.Column
---@field mask fun(self, source: boolean|integer[]|fun(id: integer): boolean?): billhook.Mask
---@field log fun(self, name: string, value: number|string|boolean|table)
local WeightContext = {}

---The `counts[i]` highest values in each tensor i.
---@param column billhook.Column
---@param counts integer[]
---@return billhook.Mask
function WeightContext:top_each(column, counts) end
